package cluster

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// minSecretBytes keeps a value such as "password" from being cut out of ordinary text.
const minSecretBytes = 12

// redactor returns what takes this machine's secrets out of the text or JSON that leaves it.
func redactor(c *cordis.Context, config config) *strings.Replacer {
	secrets := slices.Collect(maps.Values(launch.Key.Use(c).Env.Secrets()))
	if stored, ok := credentials.Key.Get(c); ok {
		secrets = slices.AppendSeq(secrets, maps.Values(stored.Stored()))
	}
	if remote, err := url.Parse(config.Exchange); err == nil && strings.HasPrefix(remote.Scheme, "http") {
		password, _ := remote.User.Password()
		secrets = append(secrets, cmp.Or(password, remote.User.Username()))
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // One may start with another.
	var pairs []string
	for _, secret := range secrets {
		if isPath := strings.HasPrefix(secret, "/"); len(secret) >= minSecretBytes && !isPath {
			quoted := string(jsonx.Must(secret))
			pairs = append(pairs, quoted[1:len(quoted)-1], "[secret]", secret, "[secret]")
		}
	}
	return strings.NewReplacer(pairs...)
}

// withoutLogin returns a remote as it may be shown and stored.
func withoutLogin(remote string) string {
	parsed, err := url.Parse(remote)
	if err != nil || parsed.User == nil || !strings.HasPrefix(parsed.Scheme, "http") {
		return remote
	}
	parsed.User = nil
	return parsed.String()
}
