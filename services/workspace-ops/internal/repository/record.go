package repository

import (
	"cmp"
	"slices"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/git"
)

// Record is what we did on the server, or are about to. Every namesake holds a copy, so
// that it outlives any one of them.
type Record struct {
	Git         *v1alpha1.GitRepository
	Maintainers []v1alpha1.MaintainerStatus
}

// Record joins the copies, which differ if a pass was cut short between two writes.
func (c Claims) Record() (record Record) {
	for _, holder := range c.Holders() {
		if own := holder.Status.Git; own != nil && (record.Git == nil || supersedes(own, record.Git)) {
			record.Git = own
		}
		record.Maintainers = append(record.Maintainers, holder.Status.Maintainers...)
	}
	record.Maintainers = sortedOnce(record.Maintainers)
	return record
}

// supersedes prefers the later of two repositories, as servers count upwards. An intent,
// which has no number yet, is stored on every holder before anything is made: so a number
// beside it is either what came of it, or shows that nothing did.
func supersedes(a, b *v1alpha1.GitRepository) bool {
	return a.ID > b.ID || a.ID == b.ID && a.Created && !b.Created
}

// Created reports whether we made the repository.
func (r Record) Created() bool { return r.Git != nil && r.Git.Created }

// Concerns reports whether the record is of this repository, which may be nil.
func (r Record) Concerns(found *git.Repository) bool {
	if r.Git == nil || found == nil {
		return false
	}
	return r.Git.ID == found.ID || r.Git.ID == 0 && r.Git.Path == Path(*found)
}

// Of returns the record of a repository that was found. One that has only the name of
// the repository on record inherits nothing from it.
func (r Record) Of(found *git.Repository) Record {
	if !r.Concerns(found) {
		r = Record{}
	}
	if found != nil {
		r.Git = &v1alpha1.GitRepository{Path: Path(*found), ID: found.ID, URL: found.URL, CloneURL: found.CloneURL, Created: r.Created()}
	}
	return r
}

// Intent is the record to store between seeing a name free and making the repository.
func Intent(wanted git.Repository) Record {
	return Record{Git: &v1alpha1.GitRepository{Path: Path(wanted), Created: true}}
}

// Path returns a repository's full path.
func Path(repository git.Repository) string { return repository.Group + "/" + repository.Name }

func sortedOnce(grants []v1alpha1.MaintainerStatus) []v1alpha1.MaintainerStatus {
	return slices.Compact(slices.SortedFunc(slices.Values(grants), func(a, b v1alpha1.MaintainerStatus) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.GitAccount, b.GitAccount))
	}))
}
