package cloud

import (
	"context"
	"errors"
	"strings"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"quintet.dev/shared/metrics"
)

// measure records each try of a call. It comes after the limiter, whose wait is not AWS's.
func measure(stack *middleware.Stack) error {
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("QuintetMetrics",
		func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
			started, status := time.Now(), 0
			out, metadata, err := next.HandleDeserialize(ctx, in)
			if response, ok := out.RawResponse.(*smithyhttp.Response); ok && response.Response != nil {
				status = response.StatusCode
			}
			metrics.Called(ctx, "aws", awsmiddleware.GetServiceID(ctx)+" "+awsmiddleware.GetOperationName(ctx), outcomeOf(status, err), started)
			return out, metadata, err
		}), middleware.Before)
}

// outcomeOf goes by the error's code first, since most services throttle with status 400 or
// 503, and some deny with 400.
func outcomeOf(status int, err error) metrics.Outcome {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		if _, throttled := retry.DefaultThrottleErrorCodes[refusal.ErrorCode()]; throttled {
			return metrics.Throttled
		}
		if strings.HasPrefix(refusal.ErrorCode(), "AccessDenied") {
			return metrics.Denied
		}
	}
	return metrics.OutcomeOf(status)
}
