package validate

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ytv1 "quintet.dev/api/ytsaurus/v1"
)

// Change checks what may not change in a cluster that exists.
func Change(before, after *ytv1.Ytsaurus) Findings {
	var f Findings
	if ptr.Deref(before.Spec.UseShortNames, true) != ptr.Deref(after.Spec.UseShortNames, true) {
		f.add(field.Forbidden(specPath.Child("useShortNames"), "it names the masters' claims, so a change would lose their data; change it back"))
	}

	missed := Missing(&before.Spec)
	for _, err := range Missing(&after.Spec) {
		if !slices.ContainsFunc(missed, func(old *field.Error) bool { return old.Error() == err.Error() }) {
			f.add(err)
		}
	}
	f.changedCells(before, after)
	f.removedGroups(&before.Spec, &after.Spec)
	return f
}

// removedGroups warns of the groups that are not pruned, since they may hold the only copy of some data.
func (f *Findings) removedGroups(before, after *ytv1.YtsaurusSpec) {
	left := groupsOf(after)
	for _, g := range groupsOf(before) {
		holdsData := g.kind == ytv1.ComponentDataNode || g.kind == ytv1.ComponentTabletNode
		if holdsData && g.spec.InstanceCount > 0 && !slices.ContainsFunc(left, g.is) {
			f.warn(g.path, "was the group %q, which may hold data, so its pods keep running; put it back, move the data off, set instanceCount: 0, and then remove it", g.name)
		}
	}
}

// EditedClaims returns the claim templates that are not as before, by the field of their group.
func EditedClaims(before, after client.Object) map[string][]ytv1.ClaimTemplate {
	groups := func(object client.Object) []group {
		if yt, ok := object.(*ytv1.Ytsaurus); ok {
			return groupsOf(&yt.Spec)
		} else if r, ok := remoteGroupOf(object); ok {
			return []group{r.group}
		}
		return nil
	}
	old, edited := groups(before), map[string][]ytv1.ClaimTemplate{}
	for _, g := range groups(after) {
		// A group that comes back may find its StatefulSet still there.
		if i := slices.IndexFunc(old, g.is); i < 0 || !equality.Semantic.DeepEqual(old[i].spec.VolumeClaimTemplates, g.spec.VolumeClaimTemplates) {
			edited[g.path.String()] = g.spec.VolumeClaimTemplates
		}
	}
	return edited
}

// Claims refuses claim templates that the group's live StatefulSet cannot take. Going back
// to the ones that it has is allowed, however the spec came to differ.
func Claims(group *field.Path, templates []ytv1.ClaimTemplate, live *appsv1.StatefulSet) *field.Error {
	has := live.Spec.VolumeClaimTemplates
	at := group.Child("volumeClaimTemplates")
	if len(templates) == len(has) {
		i := 0
		for i < len(has) && sameClaim(templates[i], has[i]) {
			i++
		}
		if i == len(has) {
			return nil
		}
		at = at.Index(i)
	}
	return field.Forbidden(at, fmt.Sprintf("Kubernetes cannot change the claim templates of StatefulSet %s; change it back, "+
		"and either resize the claims themselves or add a group under another name", live.Name))
}

func sameClaim(template ytv1.ClaimTemplate, claim corev1.PersistentVolumeClaim) bool {
	// The API server fills this in.
	template.Spec.VolumeMode = new(ptr.Deref(template.Spec.VolumeMode, corev1.PersistentVolumeFilesystem))
	return equality.Semantic.DeepEqual(template.Spec, claim.Spec) &&
		equality.Semantic.DeepEqual(template.Metadata, ytv1.ClaimMetadata{Name: claim.Name, Labels: claim.Labels, Annotations: claim.Annotations})
}
