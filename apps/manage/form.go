package manage

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/schema"
)

const (
	maxFormFields = 100
	maxFormDepth  = 3 // An object below it is one field of YAML.
)

// form is a row's config as fields, which its schema decides.
type form struct {
	config   *compose.Value // with its secrets hidden
	settings []setting
}

type setting struct {
	wire.FormField
	path   []string
	isYAML bool // Its text is YAML, as that of a list or an expression is.
}

// ShownConfig returns a row's config with its secrets hidden: the values that its schema marks
// with format: password or writeOnly, and the strings whose keys end in a word such as token.
// A guest that is disabled has not said which are secret, so all its strings are hidden.
func (m Manager) ShownConfig(row loader.RowStatus) *compose.Value {
	if row.Row.Config == nil {
		return nil
	}
	raw, _ := m.configSchema(row)
	root, unknown := schema.Read(raw), row.Kind != "native" && row.State == loader.Disabled
	return row.Row.Config.Masked(func(path []string, isString bool) bool {
		named := len(path) > 0 && hasSecretName(path[len(path)-1])
		return isString && (named || unknown) || declaresSecret(root, path)
	})
}

func hasSecretName(key string) bool {
	key = strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(key))
	endings := []string{"password", "passphrase", "secret", "token", "apikey", "accesskey", "secretkey", "privatekey"}
	return key == "authorization" || slices.ContainsFunc(endings, func(e string) bool { return strings.HasSuffix(key, e) })
}

// declaresSecret reports whether the schema marks the value at a path, or one that holds it.
func declaresSecret(node *schema.Node, path []string) bool {
	seen := map[*schema.Node]bool{}
	for pending := []*schema.Node{node}; len(pending) > 0; pending = pending[1:] {
		n := pending[0]
		if n == nil || seen[n] {
			continue
		}
		seen[n] = true
		if n.Keywords["format"] == "password" || n.Keywords["writeOnly"] == true {
			return true
		}
		if len(path) > 0 && declaresSecret(n.Properties[path[0]], path[1:]) {
			return true
		}
		for _, keyword := range []string{"$ref", "items", "allOf", "anyOf", "oneOf"} {
			pending = append(pending, n.Subschemas[keyword]...)
		}
	}
	return false
}

func (m Manager) configSchema(row loader.RowStatus) (raw, defaults json.RawMessage) {
	if definition, ok := m.Options.FindNative(row.Name); ok && definition.Config != nil {
		return definition.Config()
	}
	return row.ConfigSchema, nil
}

func (m Manager) formOf(row loader.RowStatus) form {
	f := form{config: m.ShownConfig(row)}
	raw, rawDefaults := m.configSchema(row)
	defaults, _ := jsonx.Decode[any](rawDefaults) // A guest's are in its schema.
	f.addMembers(nil, raw, schema.Read(raw), defaults)
	return f
}

// addMembers adds a field for each property of an object, in the order of its schema.
func (f *form) addMembers(path []string, raw json.RawMessage, node *schema.Node, defaults any) {
	if defaults == nil {
		defaults = node.Keywords["default"]
	}
	known, _ := defaults.(map[string]any)
	for _, p := range propertiesOf(raw) {
		child, at := node.Properties[p.name], append(slices.Clip(path), p.name)
		if child == nil || len(f.settings) == maxFormFields {
			continue
		}
		initial := known[p.name]
		if initial == nil {
			initial = child.Keywords["default"]
		}
		if initial == nil && known != nil && slices.Equal(child.Types, []string{"boolean"}) {
			initial = false // Go leaves it out of the defaults.
		}
		_, err := f.config.At(at...).JSON(nil)
		if len(child.Properties) > 0 && len(at) < maxFormDepth && err == nil && !declaresSecret(child, nil) {
			f.addMembers(at, p.schema, child, initial)
		} else {
			f.settings = append(f.settings, newSetting(at, child, f.config.At(at...), initial))
		}
	}
}

type property struct {
	name   string
	schema json.RawMessage
}

func propertiesOf(raw json.RawMessage) (properties []property) {
	object, _ := jsonx.Decode[map[string]json.RawMessage](raw) // A schema may also be true, or be absent.
	decoder := jsontext.NewDecoder(bytes.NewReader(object["properties"]))
	for _, err := decoder.ReadToken(); err == nil && decoder.PeekKind() == '"'; {
		name, _ := decoder.ReadToken()
		p := property{name: name.String()}
		var value jsontext.Value
		value, err = decoder.ReadValue()
		p.schema = bytes.Clone(value)
		properties = append(properties, p)
	}
	return properties
}

func newSetting(path []string, node *schema.Node, value *compose.Value, initial any) setting {
	s := setting{path: path, FormField: wire.FormField{Name: strings.Join(path, ".")}}
	s.Hint, _ = node.Keywords["description"].(string)
	s.Label, _ = node.Keywords["title"].(string)
	raw, isExpression := value.JSON(nil)
	current, _ := jsonx.Decode[any](raw)
	s.Value, s.Placeholder = textOf(current), textOf(initial)
	options, _ := node.Keywords["enum"].([]any)
	switch kind := strings.Join(Without(node.Types, []string{"null"}), " "); {
	case isExpression != nil || !slices.Contains([]string{"string", "number", "integer", "boolean"}, kind):
		s.Kind, s.isYAML, s.Value = wire.MultilineField, true, strings.TrimSpace(value.YAML())
		s.Hint = strings.TrimSpace(s.Hint + " (in YAML)")
	case kind == "string" && (declaresSecret(node, nil) || hasSecretName(path[len(path)-1])):
		s.Kind, s.Placeholder = wire.SecretField, ""
		if s.Value != "" {
			s.Placeholder = compose.Hidden
		}
	case kind == "boolean" && initial != nil:
		s.Kind, s.Value = wire.CheckboxField, cmp.Or(s.Value, s.Placeholder)
	case kind == "boolean":
		s.Kind, s.isYAML, s.Options = wire.ChoiceField, true, []string{"true", "false"}
	case len(options) > 0:
		s.Kind, s.isYAML = wire.ChoiceField, kind != "string"
		for _, option := range options {
			if option != nil { // Choosing nothing stands for it.
				s.Options = append(s.Options, textOf(option))
			}
		}
	case kind != "string":
		s.Kind = wire.NumberField
		if current != nil && current != compose.Hidden {
			s.Value = string(raw) // A float would round a long id.
		}
	case strings.Contains(s.Value+s.Placeholder, "\n"):
		s.Kind = wire.MultilineField
	}
	slots.CleanField(&s.FormField)
	return s
}

func textOf(value any) string {
	if s, isString := value.(string); isString || value == nil {
		return s
	}
	return string(jsonx.Must(value))
}

// Settings returns the fields of a row's config, with no secret in them. There are none if its
// plugin has no schema, or has not been loaded.
func (m Manager) Settings(row loader.RowStatus) (fields []wire.FormField) {
	for _, s := range m.formOf(row).settings {
		fields = append(fields, s.FormField)
	}
	return fields
}

// Save applies the settings of one of the rows that the user has changed, as [Manager.Apply] does an edit.
// An empty field goes back to its default, but an empty secret stays as it is.
func (m Manager) Save(rows []loader.RowStatus, id string, typed map[string]string) error {
	row, ok := FindRow(rows, id)
	if !ok {
		return noSuchRow(id)
	}
	f := m.formOf(row)
	edited := f.config
	var secrets []string
	var comments []compose.Change
	for _, name := range slices.Sorted(maps.Keys(typed)) {
		at := slices.IndexFunc(f.settings, func(s setting) bool { return s.Name == name })
		if at < 0 {
			return fault.Code("NO_SUCH_SETTING").Errorf("%s has no setting %.80q", id, name)
		}
		s, given := f.settings[at], typed[name]
		if given == s.Value {
			continue
		} else if s.Kind == wire.SecretField {
			secrets = append(secrets, given)
		}
		yaml, err := s.yaml(given)
		if err != nil {
			return err
		}
		if edited, err = edited.Set(s.path, yaml); err != nil {
			return fmt.Errorf("%s: %w", s.Label, err)
		}
		comments = append(comments, compose.Comments(s.path, yaml)...)
	}
	if edited.Equal(f.config) && len(comments) == 0 {
		return nil
	}
	_, err := m.Apply(Edit{ID: id, Shown: new(f.config.YAML()), Config: new(cmp.Or(edited.YAML(), "{}")), comments: comments})
	if refused, ok := errors.AsType[*compose.ConfigError](err); ok && refused.Row == id {
		err = refused.Cause // The line that it would name was never written.
	}
	return withoutSecrets(err, secrets)
}

func (s setting) yaml(given string) (string, error) {
	value, err := slots.ReadField(s.FormField, given)
	if err != nil || value == nil || given == "" {
		return "", err
	} else if s.isYAML {
		return given, nil
	}
	return string(jsonx.Must(value)), nil
}

// withoutSecrets keeps a refusal from quoting what was typed unseen.
func withoutSecrets(err error, secrets []string) error {
	for _, secret := range secrets {
		if err != nil && strings.Contains(err.Error(), secret) {
			err = errors.New(strings.ReplaceAll(err.Error(), secret, compose.Hidden))
		}
	}
	return err
}

// checkNoneHidden refuses to save the stand-in for a secret, which a changed list would carry along.
func checkNoneHidden(d compose.Difference) error {
	if d.Value.HasHidden() {
		return fault.Code("SECRET_HIDDEN").Errorf("%s has a secret that is not shown: type it in place of %s",
			cmp.Or(strings.Join(d.Path, "."), "the config"), compose.Hidden)
	}
	return nil
}
