package sandbox

// Backend describes what confines commands.
type Backend struct {
	Name   string
	Advice []string // Each entry names a weakness, and how to be rid of it.
}

// Describer is a [Service] that can say what it uses.
type Describer interface {
	// Backend fails if none works, with the reason and the remedy for each.
	Backend() (Backend, error)
}
