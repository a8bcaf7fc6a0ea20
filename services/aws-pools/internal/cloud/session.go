// Package cloud reads and writes AWS, in the terms of package resource.
package cloud

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"
	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/identity"
)

// sessionLife is how long a session outlives its last use.
const sessionLife = time.Hour

// chainedRoleLife is the longest that STS grants to a role assumed by another role.
const chainedRoleLife = time.Hour

// Sessions keeps one [Session] for each chain of credentials and region.
type Sessions struct {
	endpoints Endpoints
	mu        sync.Mutex
	open      *cache.Expiring
}

// NewSessions makes no call, so the service starts without credentials of its own.
func NewSessions(endpoints Endpoints) *Sessions {
	return &Sessions{endpoints: endpoints, open: cache.NewExpiring()}
}

// Session is one identity's access to one region. Pools that share it share its
// credentials, its rate of calls, its back-off when throttled, its lookups and its poll.
type Session struct {
	region  string
	ec2     ec2Operations
	eks     *eks.Client
	iam     iamOperations
	s3      s3Operations
	scaling *autoscaling.Client
	ssm     ssmOperations
	sts     *sts.Client
	lookups *cache.Expiring
	// fetching has the lookups that are under way.
	fetching  singleflight.Group
	groups    gatherer[astypes.AutoScalingGroup]
	templates gatherer[ec2types.LaunchTemplate]
	// keep counts as a use. Pools at rest make none, but must stay on one session.
	keep func()
}

// Get returns the session for a chain and region. A changed key or role gives a new one.
func (s *Sessions) Get(ctx context.Context, chain identity.Chain, region string) (*Session, error) {
	text, err := json.Marshal(struct {
		identity.Chain
		Region string
	}{chain, region})
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256(text)

	s.mu.Lock()
	defer s.mu.Unlock()
	if session, ok := s.open.Get(key); ok {
		session.(*Session).keep()
		return session.(*Session), nil
	}
	session, err := s.connect(ctx, chain, region)
	if err != nil {
		return nil, err
	}
	session.keep = func() { s.open.Set(key, session, sessionLife) }
	session.keep()
	return session, nil
}

func (s *Sessions) connect(ctx context.Context, chain identity.Chain, region string) (*Session, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(region),
		config.WithRetryMode(aws.RetryModeAdaptive),
		// Credentials are fetched outside the deadline of the call that needs them.
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(callTimeout)),
	}
	if key := chain.Key; key != nil {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(key.ID, key.Secret, key.SessionToken)))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	cfg.APIOptions = append(cfg.APIOptions, measure)
	newSTS := func() *sts.Client {
		return sts.NewFromConfig(cfg, func(o *sts.Options) { s.endpoints.apply("sts", &o.BaseEndpoint, &o.Region) })
	}
	for i, role := range chain.Roles {
		if i > 0 {
			role.DurationSeconds = min(role.DurationSeconds, int32(chainedRoleLife/time.Second))
		}
		cfg.Credentials = assume(newSTS(), role)
	}
	cfg.APIOptions = append(cfg.APIOptions, newLimiter().install)
	return &Session{
		region: region,
		eks:    eks.NewFromConfig(cfg, func(o *eks.Options) { s.endpoints.apply("eks", &o.BaseEndpoint, &o.Region) }),
		iam:    iamOperationsOf(iam.NewFromConfig(cfg, func(o *iam.Options) { s.endpoints.apply("iam", &o.BaseEndpoint, &o.Region) })),
		s3: s3OperationsOf(s3.NewFromConfig(cfg, func(o *s3.Options) {
			s.endpoints.apply("s3", &o.BaseEndpoint, &o.Region)
			// Only AWS's own addresses are sure to have a host name for each bucket.
			o.UsePathStyle = o.BaseEndpoint != nil
		})),
		ec2:     ec2OperationsOf(ec2.NewFromConfig(cfg, func(o *ec2.Options) { s.endpoints.apply("ec2", &o.BaseEndpoint, &o.Region) })),
		scaling: autoscaling.NewFromConfig(cfg, func(o *autoscaling.Options) { s.endpoints.apply("autoscaling", &o.BaseEndpoint, &o.Region) }),
		ssm:     ssmOperationsOf(ssm.NewFromConfig(cfg, func(o *ssm.Options) { s.endpoints.apply("ssm", &o.BaseEndpoint, &o.Region) })),
		sts:     newSTS(),
		lookups: cache.NewExpiring(),
	}, nil
}

func assume(source *sts.Client, role capa.Role) aws.CredentialsProvider {
	provider := stscreds.NewAssumeRoleProvider(source, role.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = role.SessionName
		o.ExternalID, o.Policy = optional(role.ExternalID), optional(role.InlinePolicy)
		o.Duration = time.Duration(role.DurationSeconds) * time.Second
		for _, arn := range role.PolicyARNs {
			o.PolicyARNs = append(o.PolicyARNs, ststypes.PolicyDescriptorType{Arn: &arn})
		}
	})
	return aws.NewCredentialsCache(provider, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
}

// Account returns the ID of the account that the session acts in.
func (s *Session) Account(ctx context.Context) (string, error) {
	return remember(s, "account", sessionLife, func() (string, bool, error) {
		out, err := call(ctx, s.sts.GetCallerIdentity, &sts.GetCallerIdentityInput{})
		if err != nil {
			return "", false, err
		}
		return aws.ToString(out.Account), true, nil
	})
}

// remember keeps what fetch finds for a while. What was not found is asked for again,
// since someone is probably about to make it.
func remember[T any](s *Session, key string, life time.Duration, fetch func() (value T, found bool, err error)) (T, error) {
	if value, ok := s.lookups.Get(key); ok {
		return value.(T), nil
	}
	value, err, _ := s.fetching.Do(key, func() (any, error) {
		value, found, err := fetch()
		if found && err == nil {
			s.lookups.Set(key, value, life)
		}
		return value, err
	})
	return value.(T), err
}
