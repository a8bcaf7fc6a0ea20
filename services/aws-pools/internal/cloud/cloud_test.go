package cloud

import (
	"errors"
	"fmt"
	"net"
	"testing"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	. "github.com/onsi/gomega"
)

func TestParseEndpoints(t *testing.T) {
	g := NewWithT(t)
	g.Expect(ParseEndpoints("r1:ec2=https://a.test,sts=http://b.test:81;r2:ec2=https://c.test")).To(Equal(Endpoints{
		"ec2": {"https://c.test", "r2"}, "sts": {"http://b.test:81", "r1"},
	}))
	for text, cause := range map[string]string{
		"ec2=https://a.test":                      "names no region",
		"r:ecc=https://a.test":                    `"ecc" is unknown`,
		"r:ec2=a.test":                            "use an http or https URL",
		"r:ec2=https://a.test,ec2=https://b.test": "given twice",
	} {
		g.Expect(ParseEndpoints(text)).Error().To(MatchError(ContainSubstring(cause)), text)
	}
}

func TestErrorsDropWhatVariesBetweenCalls(t *testing.T) {
	during := func(operation string, err error) error {
		return &smithy.OperationError{OperationName: operation, Err: fmt.Errorf("RequestID: 123, %w", err)}
	}
	denied := &smithy.GenericAPIError{Code: "Denied", Message: "No. Encoded authorization failure message: xyz"}
	for want, err := range map[string]error{
		"AWS Create: Denied: No.":                        during("Create", denied),
		"AWS AssumeRole: Denied: No.":                    during("Create", during("AssumeRole", denied)),
		"AWS Create: reset":                              during("Create", &net.OpError{Op: "read", Source: &net.TCPAddr{Port: 5000}, Err: errors.New("reset")}),
		"AWS Create: cannot reach the endpoint: refused": during("Create", &net.OpError{Op: "dial", Err: errors.New("refused")}),
	} {
		NewWithT(t).Expect(stable(err)).To(MatchError(want))
	}
}

func TestOtherSettings(t *testing.T) {
	NewWithT(t).Expect(otherSettings(&ec2types.ResponseLaunchTemplateData{
		ImageId: new("ami-1"), SecurityGroups: []string{}, Monitoring: &ec2types.LaunchTemplatesMonitoring{},
	})).To(ConsistOf("Monitoring"))
}
