package launch

import (
	"maps"
	"regexp"
	"strings"
	"sync"
)

// The patterns below match a name in capitals, with _ between its words.
const (
	// secretWord is a whole word, or one of the usual run-together forms.
	secretWord = `(^|_)([A-Z]*(PASSWORDS?|PASSWD|PASSPHRASE|SECRETS?|TOKEN)|PAT|CREDENTIALS?|CREDS` +
		`|(SSH|DB|PG)?(PASS|PWD)` +
		`|[A-Z]*(API|ACCESS|SECRET|PRIVATE|AUTH|APP|LICENSE|MASTER|SIGNING|ENCRYPTION|SSH)KEYS?|KEYS?)\d*(_|$)`
	// secretEnding is a word that means a secret only when it comes last, unlike in SSH_AUTH_SOCK.
	secretEnding = `(^|_)(AUTH|AUTHORIZATION|COOKIE|JWT|PW|(API|ACCESS|AUTH)_TOKENS|WEBHOOK(_URL)?)$` +
		`|^(BW|OP)_SESSION|^DOCKER_AUTH_CONFIG$`
	harmlessName = `^(PWD|GIT_CONFIG_KEY_\d+|TIKTOKEN_CACHE_DIR)$`
)

// secretInValue matches a secret within a value. Its groups hold the text around the secret.
const secretInValue = `(?i)(https?://)[^\s/?#]+@` + // A token often stands in the place of the user.
	`|(://[^\s/:@\[]*):(?:[^\s/]+|\d*[^\s/\d@][^\s@,;]*)(@)` + // Digits before a slash are a port.
	`|((?:password|passwd|[;\s]pwd|secret|token|(?:api|access|account)[_-]?key)=)(?:"[^"]*"|'[^']*'|[^\s;&"']+)` +
	`|(authorization[:=] ?)(?:(?:basic|bearer|token) )?[^\s,'"]+` +
	`|^([^\s:@/]+):\S+(@(?:tcp|unix)\()` + // This is how Go names a MySQL server.
	`|^([^\s:@/]+):[^\s/]+(@[\w.-]+:\d+/?$)` + // A proxy may be given without a scheme.
	`|("(?:password|secret|token|api_?key|private_key)"\s*:\s*")(?:[^"\\]|\\.)*` +
	`|(jdbc:oracle:\w+:[^\s/@]+)/[^\s@]+(@)` +
	`|(--password +)[^\s-]\S*` +
	`|(?s:-----BEGIN [A-Z ]*PRIVATE KEY.*)`

// MarkSecret keeps a variable from programs, whatever its name looks like.
func (e *Env) MarkSecret(name string) { e.marked.Store(name, true) }

// ForPrograms returns what the programs that dsh starts inherit: the environment of the
// user's shell, less secrets and DSH_ variables. It holds nothing from a .env file.
func (e *Env) ForPrograms() map[string]string {
	env := maps.Clone(e.withoutSecrets())
	for name := range e.marked.Range {
		delete(env, name.(string))
	}
	return env
}

// Secrets returns the variables, from every source, whose names say that they are secrets.
func (e *Env) Secrets() map[string]string {
	secrets := e.All()
	maps.DeleteFunc(secrets, func(name, _ string) bool {
		_, marked := e.marked.Load(name)
		return !marked && !IsSecretName(name)
	})
	return secrets
}

// IsSecretName reports whether the name of a variable or a setting is that of a secret.
func IsSecretName(name string) bool { return secretNames()(name) }

var secretNames = sync.OnceValue(func() func(name string) bool {
	secretName := regexp.MustCompile(secretWord + "|" + secretEnding)
	harmless := regexp.MustCompile(harmlessName)
	wordBreak := regexp.MustCompile(`([a-z\d])([A-Z])|[^A-Za-z\d]`)
	return func(name string) bool {
		words := strings.ToUpper(wordBreak.ReplaceAllString(name, "${1}_${2}"))
		return secretName.MatchString(words) && !harmless.MatchString(name)
	}
})

func (e *Env) removeSecrets() map[string]string {
	secretPart := regexp.MustCompile(secretInValue)
	env := map[string]string{}
	for name, value := range e.All(FromProcess) {
		if strings.HasPrefix(strings.ToUpper(name), "DSH_") || IsSecretName(name) {
			continue
		}
		// The rest of the value stays: without its index's address, a tool would turn to the public one.
		env[name] = secretPart.ReplaceAllString(value, "${1}${2}${3}${4}${5}${6}${7}${8}${9}${10}${11}${12}${13}")
	}
	return env
}
