package expr

import (
	"math/bits"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/traits"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
)

// Costs are in Kubernetes' units: one for a variable, a field or a simple call,
// and one for ten bytes of text.
const (
	costLimit    = celconfig.PerCallLimit
	bytesPerUnit = 10
	itemsPerUnit = 4   // copied or compared without being looked into
	maxPrecision = 100 // of a number in format()
	overLimit    = costLimit + 1

	identifierBytes   = 32 // of each dotted part after a version's - or +
	maxQuantityDigits = 1000
)

// addCost adds to the cost, and reports whether it is still within the limit.
func (r *run) addCost(cost int) bool {
	r.cost += min(cost, overLimit)
	return r.cost <= costLimit
}

// costEstimator returns the cost of a call before it is made. Its error is that of a
// Lazy entry in an argument, which the function itself might swallow.
type costEstimator func(args []Value) (int, error)

func estimatorOf(function string, args []ast.Expr) costEstimator {
	if takesTimeZone(function) && len(args) == 2 { // A zone is loaded anew for each call.
		return flat(func([]Value) int { return 50 })
	}
	switch function {
	case "dyn", "type", "first", "last", "value", "hasValue", "optional.of", "optional.ofNonZeroValue":
		return flat(func([]Value) int { return 0 })
	case "size":
		return flat(func(args []Value) int { return scanCost(args[0]) })
	case "startsWith", "endsWith", operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		return flat(func(args []Value) int { return min(textCost(args[0]), textCost(args[1])) })
	case operators.Equals, operators.NotEquals:
		return estimateEquality
	case operators.In:
		return estimateMembership
	case operators.Add, "slice", "reverse", "unwrapOpt", "optional.unwrap":
		return flat(copyCost)
	case mapInsert:
		return estimateInsert
	case "lists.range", "randomString":
		return flat(func(args []Value) int {
			n, _ := args[0].(types.Int)
			return int(min(max(n, 0), overLimit))
		})
	case "bcrypt":
		return flat(func([]Value) int { return bcryptCost })
	case "urlEncode": // Each byte may become three.
		return flat(func(args []Value) int { return 3 * textCost(args[0]) })
	case "replace", "split":
		return flat(rewriteCost)
	case "matches", "find", "findAll": // searchBody charges for them.
		return flat(func([]Value) int { return 0 })
	case "quantity", "isQuantity":
		return flat(quantityCost)
	case "semver": // This keeps a version short, as parsedBytes goes only by the number of its parts.
		return flat(func(args []Value) int { return times(textCost(args[0]), 1+scanCost(args[0])) })
	case "isCron", "cronNext":
		return flat(func(args []Value) int { return 50 + length(args[0]) })
	case "fromJson":
		return flat(func(args []Value) int { return 10 + 3*textCost(args[0]) })
	case "fromYaml":
		return flat(func(args []Value) int { return 50 + 5*textCost(args[0]) })
	case "toYaml":
		return deep(func(weight int, _ []Value) int { return 50 + 5*weight })
	case "join":
		return deep(func(weight int, args []Value) int {
			if len(args) == 1 {
				return weight
			}
			return weight + times(length(args[0]), 1+textCost(args[1]))
		})
	case "indexOf", "lastIndexOf":
		return deep(func(weight int, args []Value) int { return weight + times(textCost(args[0]), textCost(args[1])) })
	case "sort", "@sortByAssociatedKeys":
		return deep(func(weight int, args []Value) int { return weight * (1 + bits.Len(uint(length(args[0])))/itemsPerUnit) })
	case "distinct", "sets.contains", "sets.equivalent", "sets.intersects":
		return deep(func(weight int, args []Value) int {
			return times(weight, 1+min(length(args[0]), length(args[len(args)-1]))/itemsPerUnit)
		})
	}
	return totalTraversalCost
}

func flat(cost func(args []Value) int) costEstimator {
	return func(args []Value) (int, error) { return cost(args), nil }
}

// deep estimates a call by the cost of traversing its arguments.
func deep(cost func(weight int, args []Value) int) costEstimator {
	return func(args []Value) (int, error) {
		weight, err := totalTraversalCost(args)
		return cost(weight, args), err
	}
}

// times multiplies without overflow.
func times(a, b int) int {
	return int(min(int64(min(a, overLimit))*int64(min(b, overLimit)), overLimit))
}

func textCost(v Value) int {
	switch v := v.(type) {
	case types.String:
		return len(v) / bytesPerUnit
	case types.Bytes:
		return len(v) / bytesPerUnit
	}
	return parsedBytes(v) / bytesPerUnit
}

// parsedBytes is about the size of a URL or a version, whose methods work through all of it. It is 0 for any other value.
func parsedBytes(value any) int {
	switch v := value.(type) {
	case apiservercel.URL:
		password, _ := v.User.Password()
		// Escaping may make three bytes of each.
		return 3 * (len(v.Scheme) + len(v.Opaque) + len(v.User.Username()) + len(password) + len(v.Host) + len(v.Path) + len(v.RawQuery) + len(v.Fragment))
	case apiservercel.Semver:
		return identifierBytes * (len(v.Pre) + len(v.Build))
	}
	return 0
}

// scanCost is for hashing or counting text, which copies nothing.
func scanCost(v Value) int { return textCost(v) / 10 }

func copyCost(args []Value) int {
	cost := 0
	for _, arg := range args {
		switch arg.(type) {
		case traits.MutableLister: // grows in place
		case traits.Lister:
			cost += length(arg) / itemsPerUnit
		default:
			cost += textCost(arg)
		}
	}
	return cost
}

// rewriteCost covers the pieces that split makes and the text that replace inserts.
func rewriteCost(args []Value) int {
	s, _ := args[0].(types.String)
	old, _ := args[1].(types.String)
	count := strings.Count(string(s), string(old))
	if limit, ok := args[len(args)-1].(types.Int); ok && limit >= 0 {
		count = int(min(types.Int(count), limit))
	}
	cost := 2*textCost(s) + count/itemsPerUnit
	if len(args) > 2 {
		cost += int(min(int64(count)*int64(length(args[2]))/bytesPerUnit, overLimit))
	}
	return cost
}

// quantityCost refuses a quantity of too many digits, written out or as an exponent, since arithmetic is not charged by size.
func quantityCost(args []Value) int {
	s, _ := args[0].(types.String)
	if digits := len(s) - len(strings.TrimLeft(string(s), "+-.0123456789")); digits > maxQuantityDigits {
		return overLimit
	}
	if i := strings.LastIndexAny(string(s), "eE"); i > 0 && strings.Trim(string(s[:i]), "+-.0123456789") == "" {
		exponent := strings.TrimLeft(string(s[i+1:]), "+-0")
		if len(exponent) > 3 && strings.Trim(exponent, "0123456789") == "" {
			return overLimit
		}
	}
	return times(textCost(s), 1+scanCost(s))
}

func estimateEquality(args []Value) (int, error) {
	a, b := present(args[0]), present(args[1])
	_, aIsCollection := a.(traits.Iterable)
	_, bIsCollection := b.(traits.Iterable)
	if aIsCollection && bIsCollection && length(a) == length(b) {
		return totalTraversalCost(args)
	}
	return min(textCost(a), textCost(b)), nil
}

func estimateMembership(args []Value) (int, error) {
	if _, isList := args[1].(traits.Lister); !isList {
		return scanCost(args[0]), nil
	}
	if _, isCollection := present(args[0]).(traits.Iterable); isCollection {
		return totalTraversalCost(args)
	}
	return times(1+length(args[1])/itemsPerUnit, 1+scanCost(present(args[0]))), nil
}

func estimateInsert(args []Value) (int, error) {
	if len(args) == 2 {
		return length(args[1]), nil
	}
	return scanCost(args[1]), checkKey(args[1])
}
