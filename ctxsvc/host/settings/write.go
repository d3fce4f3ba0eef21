package settings

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"

	"go.yaml.in/yaml/v3"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/yamlfile"
)

// The codes of reads and writes.
const (
	Conflict         fault.Code = "SETTINGS_CONFLICT"
	Invalid          fault.Code = "SETTINGS_INVALID"
	UnknownNamespace fault.Code = "SETTINGS_UNKNOWN_NAMESPACE"
)

// View is a namespace as it stands.
type View struct {
	Value json.RawMessage `json:"value"` // defaults, then the row, then User
	User  json.RawMessage `json:"user"`  // the user's section, or null
	// Revision, passed to a write, makes it fail with [Conflict] if the section has
	// changed since. An empty revision writes whatever is there.
	Revision string `json:"revision"`
}

// Change sets the value at a path in a section. A nil value unsets it.
type Change struct {
	Path  []string `json:"path"`
	Value any      `json:"value,omitzero"`
}

// Read describes a bound namespace.
func (s *Service) Read(namespace string) (View, error) {
	current := s.section(namespace)
	value, err := s.resolve(current)
	if err != nil {
		return View{}, err
	}
	return View{value, jsonx.Must(current.value), revisionOf(current.value)}, nil
}

// Update merges patch, which must encode as a JSON object, into the user's
// section. Objects merge, lists replace and null unsets.
func (s *Service) Update(namespace string, patch any, revision string) error {
	return s.write(namespace, revision, func(old any) (any, error) {
		value, err := plain(patch)
		return merge(old, value), err
	})
}

// Replace makes value the whole of the user's section. Nil removes the section.
func (s *Service) Replace(namespace string, value any, revision string) error {
	return s.Mutate(namespace, []Change{{Value: value}}, revision)
}

// Mutate applies changes to the user's section, all or none.
func (s *Service) Mutate(namespace string, changes []Change, revision string) error {
	return s.write(namespace, revision, func(user any) (any, error) { return mutated(user, changes) })
}

// Suppose is [Service.Mutate] in memory alone, for a tree that is booted to try a change out.
func (s *Service) Suppose(namespace string, changes []Change) error {
	value, err := mutated(s.section(namespace).value, changes)
	if err != nil {
		return Invalid.Errorf("%s: %w", namespace, err)
	}
	supposed := section{namespace: namespace, value: value}
	if _, err := s.resolve(supposed); err != nil {
		return err
	}
	sections := maps.Clone(*s.sections.Load())
	sections[namespace] = &supposed
	s.sections.Store(&sections)
	Updated.Notify(s.c, namespace)
	return nil
}

// Overrides reports whether the user's settings decide the value at a path in a row's config.
func (s *Service) Overrides(row string, path []string) bool {
	namespace, _ := binding.Run(s.c, row) // Its listeners never fail.
	if namespace == nil {
		return false
	}
	value := s.section(*namespace).value
	for _, key := range path {
		object, ok := value.(map[string]any)
		if !ok {
			break
		}
		value = object[key]
	}
	return value != nil
}

// Path returns where the settings are stored.
func (s *Service) Path() string { return s.file.Path() }

func mutated(user any, changes []Change) (any, error) {
	for _, change := range changes {
		value, err := plain(change.Value)
		if err != nil {
			return nil, err
		}
		user = set(user, change.Path, value)
	}
	return user, nil
}

func (s *Service) write(namespace, revision string, change func(old any) (any, error)) error {
	return s.file.Edit(func(document *yamlfile.Document) error {
		old := document.Values[namespace]
		if revision != "" && revision != revisionOf(old) {
			return Conflict.Errorf("the %s section of %s has changed since it was read: read it again",
				namespace, s.file.Path())
		}
		value, err := change(old)
		if err != nil {
			return Invalid.Errorf("%s: %w", namespace, err)
		}
		if _, err := s.resolve(section{namespace: namespace, value: value}); err != nil {
			return err
		}
		put(document.Values, namespace, value)
		return nil
	})
}

func (s *Service) resolve(of section) (json.RawMessage, error) {
	value, err := resolving.Run(s.c, of)
	if err != nil {
		return nil, Invalid.Errorf("invalid %s settings: %w", of.namespace, err)
	} else if value == nil {
		return nil, UnknownNamespace.Errorf("no mounted plugin has settings named %q", of.namespace)
	}
	return *value, nil
}

// revisionOf depends on content alone, so every process agrees on it.
func revisionOf(value any) string {
	encoded, _ := jsonx.Marshal(value) // A section that is not JSON was never read, so matches no revision.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// plain returns value as it would be read from the file, whole numbers as integers.
func plain(value any) (result any, err error) {
	encoded, err := jsonx.Marshal(value)
	if err == nil {
		err = yaml.Unmarshal(encoded, &result)
	}
	return result, err
}

func merge(old, patch any) any {
	changes, ok := patch.(map[string]any)
	if !ok {
		return patch
	}
	merged := copyOf(old)
	for name, change := range changes {
		put(merged, name, merge(merged[name], change))
	}
	return merged
}

func set(old any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	object := copyOf(old)
	if _, present := object[path[0]]; !present && value == nil {
		return old
	}
	put(object, path[0], set(object[path[0]], path[1:], value))
	return object
}

// put sets a key, or for nil unsets it.
func put(object map[string]any, key string, value any) {
	if value == nil {
		delete(object, key)
	} else {
		object[key] = value
	}
}

func copyOf(value any) map[string]any {
	if object, ok := value.(map[string]any); ok {
		return maps.Clone(object)
	}
	return map[string]any{}
}
