package transport

import (
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Key is an API key, or the reason that a request will fail for want of one. The
// zero value sends none.
type Key struct {
	name   string
	secret string
	place  string // A key that is set in several places is otherwise mended in the wrong one.
	err    error
}

// Key looks up the server's API key as it is now.
func (s Server) Key(c *cordis.Context) Key {
	name := s.APIKeyEnv
	if name == "" {
		return Key{}
	}
	secret, source := credentials.Lookup(c, name)
	switch secret = strings.TrimSpace(secret); {
	case source == "":
		return Key{name: name, err: llm.MissingCredential.Errorf("no API key is set: run `export %[1]s=<your key>`, "+
			"or put the line %[1]s=<your key> in %[2]s",
			name, launch.Key.Use(c).HomePath(".env"))}
	case secret == "" || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }):
		const problem = "must be printable ASCII with no spaces: set it to the key alone"
		return Key{name: name, err: llm.InvalidCredential.Errorf("%s (source: %s) %s", name, source, problem)}
	}
	return Key{name: name, secret: secret, place: keyPlace(c, source)}
}

// keyPlace is empty for a stored key, since one that is being tried before it is saved looks the same.
func keyPlace(c *cordis.Context, source credentials.Source) string {
	switch source {
	case credentials.FromEnv:
		return " in your environment"
	case credentials.Source(launch.FromProjectEnv):
		return " in this directory's .env"
	case credentials.Source(launch.FromUserEnv):
		return " in " + launch.Key.Use(c).HomePath(".env")
	}
	return ""
}

// remedy is what to add to a server's message, if the key is what it refused.
func (k Key) remedy(code fault.Code) string {
	if code != llm.Auth || k.secret == "" {
		return ""
	}
	return " (check the key " + k.name + k.place + ")"
}

// Secret returns the key, or why there is none to send.
func (k Key) Secret() (string, error) { return k.secret, k.err }

// redact hides the key in a server's message. One that is too short to be a
// secret would garble ordinary words.
func (k Key) redact(message string) string {
	if len(k.secret) < 8 {
		return message
	}
	return strings.ReplaceAll(message, k.secret, "[redacted]")
}
