package account

import (
	"slices"

	"github.com/tidwall/gjson"
)

// statements gives those of an IAM policy. Array also takes the single value that may stand for any list in one.
func statements(policy string) []gjson.Result { return gjson.Get(policy, "Statement").Array() }

func has(values gjson.Result, wanted ...string) bool {
	return slices.ContainsFunc(values.Array(), func(v gjson.Result) bool { return slices.Contains(wanted, v.String()) })
}

func isForAnyone(statement gjson.Result) bool {
	return has(statement.Get("Principal"), "*") || has(statement.Get("Principal.AWS"), "*")
}

// allowsAll reports the policy that a VPC endpoint has by default.
func allowsAll(policy string) bool {
	all := statements(policy)
	denies := func(s gjson.Result) bool { return s.Get("Effect").String() != "Allow" }
	allowsAnything := func(s gjson.Result) bool {
		return isForAnyone(s) && has(s.Get("Action"), "*") && has(s.Get("Resource"), "*") && !s.Get("Condition").Exists()
	}
	return len(all) == 0 || !slices.ContainsFunc(all, denies) && slices.ContainsFunc(all, allowsAnything)
}

// trustsEC2 says whether a trust policy lets EC2 assume its role.
func trustsEC2(policy string) (m match) {
	if len(statements(policy)) == 0 {
		return maybe
	}
	for _, s := range statements(policy) {
		forEC2 := has(s.Get("Principal.Service"), "ec2.amazonaws.com", "ec2.amazonaws.com.cn")
		plain := forEC2 && has(s.Get("Action"), "sts:AssumeRole", "sts:*", "*") && !s.Get("Condition").Exists()
		switch {
		case !forEC2 && !isForAnyone(s) && !s.Get("NotPrincipal").Exists():
		case s.Get("Effect").String() != "Allow":
			return maybe
		case plain:
			m = yes
		default:
			m = max(m, maybe)
		}
	}
	return m
}
