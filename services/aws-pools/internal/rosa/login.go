package rosa

import (
	"cmp"
	"context"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quintet.dev/services/aws-pools/internal/capa"
	"quintet.dev/services/aws-pools/internal/link"
	"quintet.dev/services/aws-pools/internal/ocm"
	"quintet.dev/shared/condition"
)

const (
	waitingForCredentials = "WaitingForOCMCredentials"
	badCredentials        = "InvalidOCMCredentials"
)

// tokenURL lets the environment name all of OCM's addresses, so that one which points
// elsewhere never logs in at Red Hat's.
func tokenURL(options *link.Options) string {
	if options.OCMTokenURL != ocm.DefaultTokenURL {
		return options.OCMTokenURL
	}
	return cmp.Or(os.Getenv("OCM_TOKEN_URL"), ocm.DefaultTokenURL)
}

// logIn makes no call to OCM: a token is fetched by the first call that needs one.
func (p *pass) logIn(ctx context.Context, controlPlane *capa.ROSAControlPlane) error {
	login, err := p.credentials(ctx, controlPlane)
	if err == nil {
		p.ocm = p.clients().Get(login).Cluster(controlPlane.Status.ID)
	}
	return err
}

// credentials takes address and credentials from one source, so that a user's Secret cannot
// send the shared credentials elsewhere. A named Secret that is missing never falls back to them.
func (p *pass) credentials(ctx context.Context, controlPlane *capa.ROSAControlPlane) (ocm.Login, error) {
	key, named := client.ObjectKey{Namespace: p.Options.CAPANamespace, Name: capa.ROSASecretName}, controlPlane.Spec.CredentialsSecretRef.Name
	if named != "" {
		key = client.ObjectKey{Namespace: controlPlane.Namespace, Name: named}
	}
	var secret corev1.Secret
	source := "Secret " + key.String()
	switch err := p.Live.Get(ctx, key, &secret); {
	case err == nil:
	case !apierrors.IsNotFound(err):
		return ocm.Login{}, fmt.Errorf("reading %s: %w", source, err)
	case named != "":
		return ocm.Login{}, condition.Waiting(waitingForCredentials, "%s, which ROSAControlPlane %s names in spec.credentialsSecretRef, does not exist yet", source, controlPlane.Name)
	case os.Getenv("OCM_TOKEN") == "":
		return ocm.Login{}, condition.Waiting(waitingForCredentials,
			"there are no credentials for OCM; set spec.credentialsSecretRef of ROSAControlPlane %s, or make %s", controlPlane.Name, source)
	default:
		source = "the service's OCM_API_URL"
		secret.Data = map[string][]byte{"ocmToken": []byte(os.Getenv("OCM_TOKEN")), "ocmApiUrl": []byte(os.Getenv("OCM_API_URL"))}
	}
	login, err := ocm.ParseLogin(secret.Data)
	if err != nil {
		return login, condition.Invalid(badCredentials, "%s: %v", source, err)
	}
	return login, nil
}
