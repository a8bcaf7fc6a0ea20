package mirror

// All returns the rules of every kind.
func All() []Rules { return []Rules{Deployments{}} }
