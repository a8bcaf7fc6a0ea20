// Package standin plays the rest of a Cluster API installation on AWS, for tests and the
// sandbox: the AWS provider, the control plane and bootstrap providers, and the kubelets.
// Every workload cluster is the management cluster itself.
package standin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "quintet.dev/api/infrastructure/v1beta2"
	"quintet.dev/services/aws-pools/internal/capa"
)

// HoldAnnotation keeps an object of a provider from becoming ready, until it is removed.
const HoldAnnotation = "sandbox.quintet.dev/hold"

var bootstrapGroupVersion = schema.GroupVersion{Group: "bootstrap.cluster.x-k8s.io", Version: "v1beta2"}

type standin struct {
	client     client.Client
	live       client.Reader
	account    *account
	kubeconfig []byte
}

// object is all that most of the stand-in needs to know of a provider's kind.
type object = *metav1.PartialObjectMetadata

// Setup adds the stand-in's controllers. The kubeconfig is handed to Cluster API as each cluster's.
func Setup(m manager.Manager, awsEndpoint string, kubeconfig []byte) error {
	s := &standin{
		client: m.GetClient(), live: m.GetAPIReader(), kubeconfig: kubeconfig,
		account: &account{endpoint: awsEndpoint, networks: map[string]network{}},
	}
	return errors.Join(
		s.serve(m, infrav1.GroupVersion.WithKind(capa.KindAWSCluster), s.awsCluster),
		s.serve(m, capa.ControlPlaneGroupVersion.WithKind(capa.KindAWSManagedControlPlane), s.eksControlPlane),
		s.serve(m, infrav1.GroupVersion.WithKind("AWSManagedCluster"), s.markReady),
		s.serve(m, capa.ControlPlaneGroupVersion.WithKind(capa.KindROSAControlPlane), s.rosaControlPlane),
		s.serve(m, infrav1.GroupVersion.WithKind("ROSACluster"), s.markReady),
		s.serve(m, infrav1.GroupVersion.WithKind("AWSMachine"), s.markReady),
		s.serve(m, capa.ControlPlaneGroupVersion.WithKind("KubeadmControlPlane"), s.markReady),
		s.serve(m, bootstrapGroupVersion.WithKind("KubeadmConfig"), s.bootstrap),
		s.serve(m, bootstrapGroupVersion.WithKind("EKSConfig"), s.bootstrap),
		s.serve(m, bootstrapGroupVersion.WithKind("NodeadmConfig"), s.bootstrap),
		builder.ControllerManagedBy(m).For(&clusterv1.Cluster{}).Complete(reconcile.AsReconciler(s.client, kubeconfigs{s})),
		runKubelets(m, s, &infrav1.AWSMachinePool{}, func(p *infrav1.AWSMachinePool) []string { return p.Spec.ProviderIDList }),
		runKubelets(m, s, &infrav1.AWSManagedMachinePool{}, func(p *infrav1.AWSManagedMachinePool) []string { return p.Spec.ProviderIDList }),
		runKubelets(m, s, &infrav1.ROSAMachinePool{}, func(p *infrav1.ROSAMachinePool) []string { return p.Spec.ProviderIDList }),
	)
}

func (s *standin) serve(m manager.Manager, kind schema.GroupVersionKind, handle func(context.Context, object) error) error {
	empty := func() object {
		return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}}
	}
	return builder.ControllerManagedBy(m).For(empty()).Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		o := empty()
		err := s.client.Get(ctx, request.NamespacedName, o)
		if err == nil && o.DeletionTimestamp == nil && !metav1.HasAnnotation(o.ObjectMeta, HoldAnnotation) {
			o.TypeMeta = empty().TypeMeta
			err = handle(ctx, o)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}))
}

// status holds what Cluster API's v1beta1 contracts read.
type status struct {
	capa.ParentStatus

	ID             string `json:"id,omitempty"`
	Initialized    bool   `json:"initialized,omitempty"`
	DataSecretName string `json:"dataSecretName,omitempty"`
}

func mergePatch[T any](field string, value T) client.Patch {
	data, err := json.Marshal(map[string]T{field: value})
	if err != nil {
		panic(err)
	}
	return client.RawPatch(types.MergePatchType, data)
}

func (s *standin) ready(ctx context.Context, o object, st status) error {
	st.Ready, st.Initialized = true, true
	return s.client.Status().Patch(ctx, o.DeepCopy(), mergePatch("status", st))
}

func (s *standin) markReady(ctx context.Context, o object) error { return s.ready(ctx, o, status{}) }

func (s *standin) bootstrap(ctx context.Context, config object) error {
	data := fmt.Sprintf("#cloud-config\n# A stand-in for the data of %s %s.\n", config.Kind, config.Name)
	if err := s.secret(ctx, config, config.Name, config.Labels[clusterv1.ClusterNameLabel], []byte(data)); err != nil {
		return err
	}
	return s.ready(ctx, config, status{DataSecretName: config.Name})
}

// secret never overwrites, so that a user or a test can play a token's rotation.
func (s *standin) secret(ctx context.Context, owner client.Object, name, cluster string, value []byte) error {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: owner.GetNamespace(), Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: cluster}},
		Type:       clusterv1.ClusterSecretType, Data: map[string][]byte{"value": value},
	}
	if err := controllerutil.SetOwnerReference(owner, secret, s.client.Scheme()); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(s.client.Create(ctx, secret))
}

type kubeconfigs struct{ *standin }

func (k kubeconfigs) Reconcile(ctx context.Context, cluster *clusterv1.Cluster) (reconcile.Result, error) {
	if cluster.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, k.secret(ctx, cluster, cluster.Name+"-kubeconfig", cluster.Name, k.kubeconfig)
}
