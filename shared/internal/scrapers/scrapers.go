// Package scrapers asks the API server who may read a service's metrics.
//
// controller-runtime has a filter for this, but it links k8s.io/apiserver, CEL and gRPC,
// whose memory an idle service would carry for two small requests.
package scrapers

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const (
	path = "/metrics"
	// A refusal is kept briefly, so that a new binding soon counts.
	allowedFor, refusedFor = time.Minute, 5 * time.Second
	mostTokens             = 256
	// reviewsPerSecond keeps made-up tokens from loading the API server through us.
	reviewsPerSecond = 10
	reviewTimeout    = 10 * time.Second
)

type reviewer struct {
	tokens authentication.TokenReviewInterface
	access authorization.SubjectAccessReviewInterface
	// answers has an HTTP status by the hash of a token.
	answers *cache.LRUExpireCache
}

// Filter admits a request whose bearer token belongs to someone who may get /metrics.
func Filter(config *rest.Config, httpClient *http.Client) (metricsserver.Filter, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = reviewsPerSecond, reviewsPerSecond
	tokens, err := authentication.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	access, err := authorization.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	r := reviewer{tokens.TokenReviews(), access.SubjectAccessReviews(), cache.NewLRUExpireCache(mostTokens)}
	return func(log logr.Logger, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			switch status, err := r.answer(request); {
			case err != nil:
				log.Error(err, "Cannot check a scraper; the service needs the rights to create tokenreviews and subjectaccessreviews")
				http.Error(w, "the token could not be checked; see the service's log", http.StatusServiceUnavailable)
			case status == http.StatusOK:
				next.ServeHTTP(w, request)
			case status == http.StatusForbidden:
				http.Error(w, "this user may not get "+path+"; bind it to the service's metrics-reader ClusterRole", status)
			default:
				w.Header().Set("WWW-Authenticate", "Bearer")
				http.Error(w, "send a bearer token that the API server accepts", status)
			}
		}), nil
	}, nil
}

func (r reviewer) answer(request *http.Request) (int, error) {
	header := strings.Fields(request.Header.Get("Authorization"))
	if len(header) != 2 || !strings.EqualFold(header[0], "Bearer") {
		return http.StatusUnauthorized, nil
	}
	key := sha256.Sum256([]byte(header[1]))
	if status, ok := r.answers.Get(key); ok {
		return status.(int), nil
	}
	status, err := r.review(request.Context(), header[1])
	if status == http.StatusOK {
		r.answers.Add(key, status, allowedFor)
	} else if err == nil {
		r.answers.Add(key, status, refusedFor)
	}
	return status, err
}

func (r reviewer) review(ctx context.Context, token string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	who, err := r.tokens.Create(ctx, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil {
		return 0, fmt.Errorf("reviewing a token: %w", err)
	} else if !who.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}

	user := who.Status.User
	question := authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Path: path, Verb: "get"},
	}
	for key, values := range user.Extra {
		question.Extra[key] = authorizationv1.ExtraValue(values)
	}
	may, err := r.access.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: question}, metav1.CreateOptions{})
	if err != nil {
		return 0, fmt.Errorf("reviewing the rights of %s: %w", user.Username, err)
	} else if !may.Status.Allowed {
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
