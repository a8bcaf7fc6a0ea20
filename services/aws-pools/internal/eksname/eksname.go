// Package eksname derives the default names of node groups, Fargate profiles and their
// roles. They are those of Cluster API Provider AWS, so that either finds the other's resources.
package eksname

import (
	"strings"

	"golang.org/x/crypto/blake2b"
)

const (
	hashPrefix = "capa_"
	hashLength = 27
	alphabet   = "0123456789abcdefghijklmnopqrstuvwxyz"
)

// Generate joins scope and name, or hashes them if that is not shorter than limit.
func Generate(scope, name string, limit int) string {
	joined := scope + "_" + strings.ReplaceAll(name, ".", "_")
	if len(joined) < limit {
		return joined
	}
	// Only a bad size or key can fail, and both are constant.
	hash, _ := blake2b.New(hashLength, nil)
	hash.Write([]byte(joined))
	digest := hash.Sum(nil)
	for i, b := range digest {
		digest[i] = alphabet[int(b)%len(alphabet)]
	}
	return hashPrefix + string(digest)
}
