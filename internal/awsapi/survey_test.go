package awsapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

const diagnoseInstance = "diagnose --instance i-0123456789abcdef0"

func TestDiagnoseUsage(t *testing.T) {
	w := newWorld(t)
	w.run("diagnose --instance ip-10-0-0-1", 2, "no instance ID")
	w.run("diagnose --cluster demo", 2, "go together")
	w.run("diagnose --nodegroup workers", 2, "go together")
	w.run(diagnoseInstance+" console.txt", 2, "cannot read console.txt")
	w.run("diagnose --cluster demo --nodegroup workers console.txt", 2, "goes with that node's --instance")
	w.file("node.yaml", "nodeboot: v1\nos: al2024\n")
	w.run(diagnoseInstance+" --user-data node.yaml", 1, "node.yaml:2:5: error")
	w.run(diagnoseInstance+" --nodegroup workers", 2, "not both")
	w.with(func() {
		if len(w.calls) > 0 {
			t.Errorf("calls: %v", w.calls)
		}
	})
}

func TestDiagnoseSaysWhichNameIsWrong(t *testing.T) {
	w := newWorld(t)
	w.run("diagnose --cluster dmeo --nodegroup workers", 1, "there is no cluster dmeo")
	w.run("diagnose --cluster demo --nodegroup wrokers", 1, "no managed node group wrokers in cluster demo")
}

func TestDiagnoseWithoutCredentials(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
	w.run(diagnoseInstance, 2, "found no AWS credentials", "!IMDS")
}

func TestDiagnoseWithoutAnAnswer(t *testing.T) {
	w := newWorld(t)
	w.with(func() { w.lasting["ec2:DescribeInstances"] = broken })
	w.run(diagnoseInstance, 2, "cannot reach AWS for ec2:DescribeInstances")
	w.with(func() { w.lasting["ec2:DescribeInstances"] = hung })
	w.interrupt(diagnoseInstance, "ec2:DescribeInstances", "nothing was changed")

	portal := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") }))
	defer portal.Close()
	w.env = append(w.env, "AWS_ENDPOINT_URL="+portal.URL)
	w.run(diagnoseInstance, 2, "check the endpoint", "!there is no instance")
}

func TestDiagnoseWithNoRights(t *testing.T) {
	w := newWorld(t)
	w.with(func() {
		for _, action := range []string{"ec2:DescribeInstances", "ec2:DescribeInstanceAttribute", "ec2:GetConsoleOutput", "eks:DescribeNodegroup", "eks:DescribeCluster"} {
			w.lasting[action] = denied
		}
	})
	w.run(diagnoseInstance, 1, "undecided", "denied ec2:DescribeInstances", "denied ec2:GetConsoleOutput", "give --cluster", "!Ruled out", "!Failed checks")
	w.run("diagnose --cluster demo --nodegroup workers", 1, "undecided", "denied eks:DescribeNodegroup", "!Ruled out", "!Failed checks")
	w.wantWrites()
}
