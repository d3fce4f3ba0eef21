package lsp

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/runtime/schema"
)

type object = map[string]any

type serverConfig struct {
	Command               string            `json:"command,omitzero" doc:"the program, which speaks on its standard input and output"`
	Args                  []string          `json:"args,omitzero"`
	Env                   map[string]string `json:"env,omitzero"`
	ExtensionToLanguage   map[string]string `json:"extensionToLanguage,omitzero" doc:"the files that it serves, such as {.rb: ruby}"`
	InitializationOptions object            `json:"initializationOptions,omitzero"`
	Configuration         object            `json:"configuration,omitzero" doc:"what it gets when it asks for its settings"`
	Disabled              bool              `json:"disabled,omitzero"`

	id string
}

// builtIn returns the servers that need no config.
func builtIn() map[string]serverConfig {
	return map[string]serverConfig{
		"gopls": {
			Command:             "gopls",
			ExtensionToLanguage: map[string]string{".go": "go"},
			// With a delay, it would report the edited package at once and the others a second later.
			InitializationOptions: object{"diagnosticsDelay": "0s"},
		},
		"pyright": {
			Command: "pyright-langserver", Args: []string{"--stdio"},
			ExtensionToLanguage: map[string]string{".py": "python", ".pyi": "python"},
		},
		"rust-analyzer": {
			Command:             "rust-analyzer",
			ExtensionToLanguage: map[string]string{".rs": "rust"},
			// cargo check sees only what is saved, so its errors could not be compared with those before an edit.
			InitializationOptions: object{"checkOnSave": false},
		},
		"typescript": {
			Command: "typescript-language-server", Args: []string{"--stdio"},
			ExtensionToLanguage: map[string]string{
				".ts": "typescript", ".mts": "typescript", ".cts": "typescript", ".tsx": "typescriptreact",
				".js": "javascript", ".mjs": "javascript", ".cjs": "javascript", ".jsx": "javascriptreact",
			},
			// The syntax server would answer from one file while the project loads.
			InitializationOptions: object{
				"tsserver": object{"useSyntaxServer": "never"}, "disableAutomaticTypingAcquisition": true,
			},
		},
	}
}

// catalog lists the servers. The user's come first, and so take an extension from a built-in one.
func (c config) catalog() (list []serverConfig) {
	standard := builtIn()
	for _, id := range slices.Sorted(maps.Keys(c.Servers)) {
		list = append(list, c.Servers[id].over(standard[id], id))
		delete(standard, id)
	}
	for _, id := range slices.Sorted(maps.Keys(standard)) {
		list = append(list, standard[id].over(serverConfig{}, id))
	}
	return slices.DeleteFunc(list, func(server serverConfig) bool { return server.Disabled })
}

// over fills in from base what s leaves out.
func (s serverConfig) over(base serverConfig, id string) serverConfig {
	s.id, s.Command = id, cmp.Or(s.Command, base.Command)
	if s.Args == nil {
		s.Args = base.Args
	}
	if s.ExtensionToLanguage == nil {
		s.ExtensionToLanguage = base.ExtensionToLanguage
	}
	languages := map[string]string{}
	for extension, language := range s.ExtensionToLanguage {
		languages[normalExtension(extension)] = language
	}
	options := object{}
	maps.Copy(options, base.InitializationOptions)
	maps.Copy(options, s.InitializationOptions)
	s.ExtensionToLanguage, s.InitializationOptions = languages, options
	return s
}

func normalExtension(extension string) string {
	return "." + strings.ToLower(strings.TrimPrefix(extension, "."))
}

// language returns "" for a file that the server does not serve.
func (s serverConfig) language(path string) string {
	return s.ExtensionToLanguage[strings.ToLower(filepath.Ext(path))]
}

func (c config) Validate() error {
	var wrong schema.Violations
	owners := map[string]string{}
	for _, server := range c.catalog() {
		if _, isOwn := c.Servers[server.id]; !isOwn {
			continue
		}
		refuse := func(key, problem string) {
			wrong = append(wrong, schema.Violation{Path: schema.Path{"servers", server.id, key}, Problem: problem})
		}
		if strings.TrimSpace(server.Command) == "" {
			refuse("command", "is required")
		}
		if len(server.ExtensionToLanguage) == 0 {
			refuse("extensionToLanguage", "is required, as in {.rb: ruby}")
		}
		for _, extension := range slices.Sorted(maps.Keys(server.ExtensionToLanguage)) {
			if owner, taken := owners[extension]; taken {
				refuse("extensionToLanguage", "claims "+extension+", which "+owner+" serves already")
			} else if strings.Count(extension, ".") != 1 || server.ExtensionToLanguage[extension] == "" {
				refuse("extensionToLanguage", "must give a language for a last extension, which "+extension+" does not")
			}
			owners[extension] = server.id
		}
	}
	if wrong == nil {
		return nil
	}
	return wrong
}
