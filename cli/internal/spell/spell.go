// Package spell finds the name that a user most likely meant.
package spell

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the name that is a few slips away from word, or "". A longer word may have more.
func Nearest(word string, names []string) string {
	best, allowed := "", min(3, 1+len(word)/4)
	for _, name := range slices.Sorted(slices.Values(names)) {
		if slips := Slips(word, name); slips <= allowed && name != word {
			best, allowed = name, slips-1
		}
	}
	return best
}

// Slips counts the edits between two words, whatever their case.
func Slips(a, b string) int {
	return levenshtein.ComputeDistance(strings.ToLower(a), strings.ToLower(b))
}
