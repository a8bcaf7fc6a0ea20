package proof

import (
	"context"
	"maps"
	"net/http"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/test/front"
	"quintet.dev/services/aws-pools/test/standin"
	"quintet.dev/test/kit"
	"quintet.dev/test/kit/proof"
)

const region = "us-east-1"

// account reads AWS without the service's own code. All that a run has there is named by its prefix.
type account struct {
	sandbox *kit.Sandbox
	scaling *autoscaling.Client
	compute *ec2.Client
	eks     *eks.Client
	iam     *iam.Client
	s3      *s3.Client
	k8s     client.Client
	// lists has the providerIDList that each run was last seen with.
	lists sync.Map
	// edited has, for a run in which a person edited something in AWS, what that was.
	edited sync.Map
}

func newAccount(sandbox *kit.Sandbox, k8s client.Client) *account {
	config := standin.Config(sandbox.MotoURL, region)
	return &account{
		sandbox: sandbox, k8s: k8s, scaling: autoscaling.NewFromConfig(config), compute: ec2.NewFromConfig(config),
		eks: eks.NewFromConfig(config), iam: iam.NewFromConfig(config), s3: s3.NewFromConfig(config),
	}
}

func describe(request *http.Request, body []byte) (operation string, write bool) {
	call := front.Identify(request, body)
	return call.Action, call.Mutates()
}

func (a *account) state(ctx context.Context, r *proof.Run) (map[string]any, error) {
	all := map[string]any{}
	for _, read := range states {
		things, err := read(a, ctx, r)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, things)
	}
	return all, nil
}
