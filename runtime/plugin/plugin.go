// Package plugin defines the native plugins that rows of a config can name.
package plugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Definition is a plugin that has yet to be given its config.
type Definition struct {
	Name   string
	Inject []string
	// Configure checks a config, which is nil when the row has none, and has no
	// side effects.
	Configure func(config json.RawMessage) (apply func(*cordis.Context) error, err error)
	// Config describes the config, for reference pages.
	Config func() (schema, defaults json.RawMessage)
}

// Validator is implemented by a config with rules that its tags cannot state.
// Returning [schema.Violations] lets the error point at the right line.
type Validator interface{ Validate() error }

// Define makes a plugin whose config is decoded strictly over defaults. See
// [abi.SchemaOf] for the struct tags.
func Define[C any](name string, defaults C, apply func(*cordis.Context, C) error, inject ...fmt.Stringer) Definition {
	return define(name, &defaults, func(c *cordis.Context, config any) error { return apply(c, *config.(*C)) }, inject)
}

// define takes configs as pointers, so that it is compiled once for all plugins.
func define(
	name string, defaults any, apply func(c *cordis.Context, config any) error, inject []fmt.Stringer,
) Definition {
	configType := reflect.TypeOf(defaults).Elem()
	return Definition{
		Name:   name,
		Inject: cordis.Names(inject...),
		Configure: func(raw json.RawMessage) (func(*cordis.Context) error, error) {
			config := reflect.New(configType).Interface()
			return func(c *cordis.Context) error { return apply(c, config) }, overlay(defaults, raw, config)
		},
		Config: func() (_, _ json.RawMessage) { return abi.SchemaOfType(configType), jsonx.Must(defaults) },
	}
}

// Simple makes a plugin that takes no config.
func Simple(name string, apply func(*cordis.Context) error, inject ...fmt.Stringer) Definition {
	return Define(name, struct{}{}, func(c *cordis.Context, _ struct{}) error { return apply(c) }, inject...)
}

// Overlay returns a copy of base with raw checked and laid over it. Objects
// merge, lists replace, and a key whose value is null counts as left out.
func Overlay[C any](base C, raw json.RawMessage) (config C, _ error) {
	err := overlay(&base, raw, &config)
	return config, err
}

func overlay(base any, raw json.RawMessage, config any) (err error) {
	target := reflect.ValueOf(config).Elem()
	if len(raw) == 0 {
		target.Set(reflect.ValueOf(base).Elem())
	} else if err = jsonx.Unmarshal(jsonx.Must(base), config); err == nil { // That made a deep copy.
		err = schema.ForType(target.Type()).Decode(WithoutNulls(raw), config)
	}
	if validator, ok := config.(Validator); ok && err == nil {
		err = validator.Validate()
	}
	return err
}

// WithoutNulls drops the keys of a config, at any depth, that have no value, as a
// YAML key has once the lines under it are commented out.
func WithoutNulls(raw json.RawMessage) json.RawMessage {
	if !bytes.Contains(raw, []byte("null")) {
		return raw
	}
	if object, err := jsonx.Decode[map[string]json.RawMessage](raw); err == nil && object != nil {
		for key, value := range object {
			if object[key] = WithoutNulls(value); string(value) == "null" {
				delete(object, key)
			}
		}
		return jsonx.Must(object)
	}
	if list, err := jsonx.Decode[[]json.RawMessage](raw); err == nil && list != nil {
		for i, item := range list {
			list[i] = WithoutNulls(item)
		}
		return jsonx.Must(list)
	}
	return raw
}
