package condition

import (
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Problem is an error that an immediate retry will not cure. It becomes a false
// [Ready] condition. Any other error is a failed call, retried with backoff.
type Problem struct {
	Reason  string
	Message string
	// Stalled is set when a person must act.
	Stalled bool
	// RetryAfter is for a cure that no watch would see. Zero means no retry.
	RetryAfter time.Duration
}

func (p *Problem) Error() string { return p.Message }

// Condition returns the problem as a false condition of the given type.
func (p *Problem) Condition(conditionType string) metav1.Condition {
	return False(conditionType, p.Reason, "%s", p.Message)
}

// Invalid returns the error for something that a person must change. Its message
// should name the field, the value found and the cure.
func Invalid(reason, format string, args ...any) error {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...), Stalled: true}
}

// Waiting returns the error for something that is awaited, and that a watch will report.
func Waiting(reason, format string, args ...any) error {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// AsProblem returns the first problem in err's tree, or nil.
func AsProblem(err error) *Problem {
	problem, _ := errors.AsType[*Problem](err)
	return problem
}
