// Package version tells which build of Quintet is running.
package version

import "runtime/debug"

// release is set by the linker.
var release string

// String returns the release, or else the module's version, or else "devel".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
