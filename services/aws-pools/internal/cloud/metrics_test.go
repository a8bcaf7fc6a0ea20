package cloud

import (
	"net/http"
	"testing"

	"github.com/aws/smithy-go"
	. "github.com/onsi/gomega"

	"quintet.dev/shared/metrics"
)

func TestAnErrorsCodeCountsBeforeItsStatus(t *testing.T) {
	for code, want := range map[string]metrics.Outcome{
		"Throttling": metrics.Throttled, "RequestLimitExceeded": metrics.Throttled,
		"AccessDeniedException": metrics.Denied, "InvalidLaunchTemplateName.NotFoundException": metrics.Refused,
	} {
		NewWithT(t).Expect(outcomeOf(http.StatusBadRequest, &smithy.GenericAPIError{Code: code})).To(Equal(want), code)
	}
}
