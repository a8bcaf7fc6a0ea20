package plan

// DefaultIgnitionVersion is that of the stub when the spec names none.
const DefaultIgnitionVersion = "2.3"

// FetchOptionsFit reports whether a stub of that version can hold a proxy and certificate authorities.
func FetchOptionsFit(version string) bool { return version >= "3.1" }
