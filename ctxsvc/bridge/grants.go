package bridge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// GrantKind is the one declaration of a kind of grant. Errors, the questions at install and the docs come from it.
type GrantKind struct {
	// Syntax is the grant, with any argument in capitals after the last colon: skills, or http:HOST.
	// An argument may have parts with @ between them.
	Syntax string
	// Code names the explanation for a front end that translates it.
	Code fault.Code
	// May explains it, in words that follow "it may", with %s for each part of the argument.
	May string

	// These are optional.
	check    func(argument string) error
	word     func(argument string) string             // It says how the argument reads in the explanation.
	wanted   func(*abi.Manifest) (arguments []string) // It finds those that a manifest needs without asking.
	vetoes   bool                                     // See [wasm.Access].
	obsolete bool                                     // It is still accepted, and no longer listed.
}

// split returns what every grant of the kind starts with, and the placeholder that follows, if any.
func (k GrantKind) split() (prefix, placeholder string) {
	at := strings.LastIndex(k.Syntax, ":") + 1
	if at == 0 || !unicode.IsUpper(rune(k.Syntax[at])) {
		return k.Syntax, ""
	}
	return k.Syntax[:at], k.Syntax[at:]
}

// Meaning is the explanation with the placeholders left in.
func (k GrantKind) Meaning() string {
	k.word = nil
	_, placeholder := k.split()
	return k.explain(placeholder).Text
}

func (k GrantKind) explain(argument string) fault.Message {
	parts := strings.SplitN(argument, "@", strings.Count(k.May, "%s"))
	words := make([]any, len(parts))
	for i, part := range parts {
		if words[i] = part; k.word != nil {
			words[i] = k.word(part)
		}
	}
	message := k.Code.Messagef(k.May, words...)
	copy(message.Params, parts) // A translation words the arguments itself.
	return message
}

func allGrantKinds() (kinds []GrantKind) {
	for _, f := range families() {
		kinds = append(kinds, f.grants...)
	}
	slices.SortFunc(kinds, func(a, b GrantKind) int { return strings.Compare(a.Syntax, b.Syntax) })
	return kinds
}

// GrantKinds lists the kinds of grant, sorted by their syntax.
func GrantKinds() []GrantKind {
	return slices.DeleteFunc(allGrantKinds(), func(k GrantKind) bool { return k.obsolete })
}

func grantAPI() family {
	want := func(_ wasm.Caller, grant string, _ func(context.Context, abi.None) (abi.None, error)) error {
		_, err := DescribeGrant(grant)
		return err
	}
	return family{bindings: []wasm.Binding{bindHook(wire.WantGrant, want)}}
}

// Wanted lists, sorted, the grants that a manifest asks for and those that its
// registrations and injected services need.
func Wanted(manifest *abi.Manifest) []string {
	grants := specsOf[string](manifest, string(wire.WantGrant))
	for _, binding := range Bindings() {
		uses := func(r abi.Registration) bool { return r.Method == binding.Name }
		registered := slices.ContainsFunc(manifest.Registrations, uses)
		if registered || binding.Grant == binding.Service && slices.Contains(manifest.Inject, binding.Service) {
			grants = append(grants, binding.Grant)
		}
	}
	for _, kind := range GrantKinds() {
		if prefix, _ := kind.split(); kind.wanted != nil {
			for _, argument := range kind.wanted(manifest) {
				grants = append(grants, prefix+argument)
			}
		}
	}
	slices.Sort(grants)
	return slices.DeleteFunc(slices.Compact(grants), func(grant string) bool { return grant == "" })
}

// specsOf returns the specs with which a manifest uses a hook. A bad one is refused when the row starts.
func specsOf[Spec any](manifest *abi.Manifest, hook string) (specs []Spec) {
	for _, registration := range manifest.Registrations {
		if registration.Method == hook {
			spec, _ := jsonx.Decode[Spec](registration.Payload)
			specs = append(specs, spec)
		}
	}
	return specs
}

// namesOf is the wanted of a grant whose argument is the name in a hook's spec.
func namesOf[Hook ~string](hook Hook) func(*abi.Manifest) []string {
	return func(manifest *abi.Manifest) (names []string) {
		for _, spec := range specsOf[wire.Named](manifest, string(hook)) {
			names = append(names, spec.Name)
		}
		return names
	}
}

// DescribeGrant says what a grant lets a plugin do, in words that follow "it
// may", or why it is not a grant.
func DescribeGrant(grant string) (meaning fault.Message, err error) {
	if grant != text.Line(grant, 1024) {
		return meaning, fmt.Errorf("the grant %.80q is not one short line of plain text", grant)
	}
	kinds := allGrantKinds()
	for _, kind := range kinds {
		if plain, placeholder := kind.split(); placeholder == "" && plain == grant {
			return kind.explain(""), nil
		}
	}
	for _, kind := range kinds {
		prefix, placeholder := kind.split()
		argument, ok := strings.CutPrefix(grant, prefix)
		if !ok || placeholder == "" || argument == "" {
			continue
		}
		if kind.check != nil {
			if err := kind.check(argument); err != nil {
				return meaning, err
			}
		}
		return kind.explain(argument), nil
	}
	var known []string
	for _, kind := range GrantKinds() {
		known = append(known, kind.Syntax)
	}
	return meaning, fmt.Errorf("there is no grant %q (there are %s)", grant, strings.Join(known, ", "))
}

// grantsOf returns the arguments of the guest's grants of one kind.
func grantsOf(guest wasm.Caller, kind string) (arguments []string) {
	for _, grant := range guest.Grants {
		if argument, ok := strings.CutPrefix(grant, kind+":"); ok && argument != "" {
			arguments = append(arguments, argument)
		}
	}
	return arguments
}

func needsGrant(what, grant string) error {
	return wasm.Denied.Errorf("%s needs a grant: add `grants: [%q]` to the plugin's row", what, grant)
}
