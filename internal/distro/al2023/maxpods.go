package al2023

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/nodeboot/nodeboot/diag"
	"github.com/nodeboot/nodeboot/internal/finding"
	"github.com/nodeboot/nodeboot/internal/instance"
	"github.com/nodeboot/nodeboot/internal/memo"
	"github.com/nodeboot/nodeboot/internal/text"
	"github.com/nodeboot/nodeboot/internal/value"
)

var ruleExpression = finding.Define("max-pods-expression", diag.Warning,
	"maxPodsExpression gives no pod limit",
	"The expression is CEL over the integers `default_enis`, `ips_per_eni` and `max_pods`, with no extension "+
		"libraries, and must come to 1 or more. If it does not compile or gives anything else, nodeadm logs a warning "+
		"and uses the standard limit.")

// probeTypes span the figures that instance types have. An expression that fails on all of them is taken to be
// wrong whatever the type.
var probeTypes = []instance.Type{
	{ENIs: 2, IPsPerENI: 2},
	{ENIs: 3, IPsPerENI: 10},
	{ENIs: 8, IPsPerENI: 30},
	{ENIs: 24, IPsPerENI: 64},
}

// defaultPods is the pod limit in nodeadm's config.json, and where it comes from. It is 0 where it is unknown.
func (r *run) defaultPods(expression *value.Value) (pods int, from text.Origin) {
	b, standard := r.boot, 0
	if b.machine.ENIs > 0 {
		standard = b.machine.MaxPods()
	}
	if expression.Str() == "" {
		return standard, byDefault
	}
	if !expression.Known() {
		return 0, expression.Where()
	}
	formula := formulaOf(expression.Str())
	var err error
	if standard > 0 {
		pods, err = formula.pods(b.machine)
	} else {
		for _, probe := range probeTypes {
			if _, err = formula.pods(probe); err == nil || errors.Is(err, errTooCostly) {
				break
			}
		}
	}
	switch {
	case err == nil:
		return pods, expression.Where()
	case errors.Is(err, errTooCostly):
		b.node.Exhausted = true
		r.found.Add(ruleExpression, expression.Where(), "maxPodsExpression is not checked: %v", err).As(diag.Note).
			About(finding.Setting, "maxPodsExpression").Fixf("simplify the expression")
		return 0, expression.Where()
	}
	r.found.Add(ruleExpression, expression.Where(), "nodeadm ignores maxPodsExpression and uses the standard pod limit: %v", err).
		About(finding.Setting, "maxPodsExpression").
		Fixf("use only the integers default_enis, ips_per_eni and max_pods, and write a cap as x < 110 ? x : 110")
	return standard, byDefault
}

// The limits on a maxPodsExpression that nodeboot evaluates. Real ones have about 100 characters, and cost under 100.
const (
	maxExpressionLength = 4096
	maxExpressionCost   = 100_000
)

var errTooCostly = errors.New("it is too long or too costly to evaluate")

// podFormula is a maxPodsExpression. Nearly all are plain arithmetic, which is worked out without CEL, since
// that takes longer to start than the rest of a check takes. CEL evaluates all others.
type podFormula struct {
	quick   arithmetic
	program func() (cel.Program, error)
}

var formulaOf = memo.Last(newFormula)

func newFormula(expression string) podFormula {
	if len(expression) > maxExpressionLength {
		return podFormula{program: func() (cel.Program, error) { return nil, errTooCostly }}
	}
	return podFormula{
		quick: parseArithmetic(expression), program: sync.OnceValues(func() (cel.Program, error) { return compile(expression) }),
	}
}

var expressionEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Variable("default_enis", cel.IntType), cel.Variable("ips_per_eni", cel.IntType),
		cel.Variable("max_pods", cel.IntType))
})

func compile(expression string) (cel.Program, error) {
	env, err := expressionEnv()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(expression)
	if issues.Err() != nil {
		message, _, _ := strings.Cut(issues.Errors()[0].Message, " (in container")
		message, _, _ = strings.Cut(message, " (did you mean") // it suggests operators for names
		return nil, errors.New(message)
	}
	return env.Program(checked, cel.CostLimit(maxExpressionCost))
}

func (f podFormula) pods(machine instance.Type) (int, error) {
	variables := map[string]any{"default_enis": machine.ENIs, "ips_per_eni": machine.IPsPerENI, "max_pods": machine.MaxPods()}
	result := f.quick.value(variables)
	if _, isInt := result.(types.Int); !isInt {
		interpreted, err := f.interpret(variables)
		if err != nil {
			return 0, err
		}
		result = interpreted
	}
	pods, ok := result.ConvertToType(types.IntType).Value().(int64)
	if !ok || pods < 1 || pods > math.MaxInt32 {
		return 0, fmt.Errorf("it comes to %v, which is not a number of pods", result.Value())
	}
	return int(pods), nil
}

func (f podFormula) interpret(variables map[string]any) (ref.Val, error) {
	program, err := f.program()
	if err != nil {
		return nil, err
	}
	result, details, err := program.Eval(variables)
	if cost := details.ActualCost(); cost != nil && *cost > maxExpressionCost {
		return nil, errTooCostly
	}
	return result, err
}
