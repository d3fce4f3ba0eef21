package source

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

const publicRegistry = "https://registry.npmjs.org"

// npmrc is the user's settings for npm. As for npm install --global, no project's file
// is among them: a cloned repository must not say where code comes from, or where a token goes.
type npmrc map[string]string

func readNpmrc(env map[string]string) (npmrc, error) {
	given := npmrc{}
	for name, value := range env {
		const prefix = "npm_config_"
		if len(name) <= len(prefix) || !strings.EqualFold(name[:len(prefix)], prefix) || value == "" {
			continue
		}
		key := name[len(prefix):]
		if !strings.HasPrefix(key, "//") {
			key = key[:1] + strings.ReplaceAll(key[1:], "_", "-")
			key = strings.ToLower(key)
		}
		if given[key] == "" || strings.HasPrefix(name, prefix) {
			given[key] = value
		}
	}
	if err := given.fillFrom(cmp.Or(given["userconfig"], filepath.Join(env["HOME"], ".npmrc")), env); err != nil {
		return nil, err
	}
	global := cmp.Or(given["globalconfig"], filepath.Join(cmp.Or(given["prefix"], "/"), "etc", "npmrc"))
	return given, given.fillFrom(global, env)
}

// fillFrom adds the settings of a file that rc does not have yet.
func (rc npmrc) fillFrom(file string, env map[string]string) error {
	data, err := text.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	variable := regexp.MustCompile(`\$\{[^${}]+\}`)
	expand := func(s string) string {
		return variable.ReplaceAllStringFunc(s, func(use string) string { return env[strings.Trim(use, "${}?")] })
	}
	own := npmrc{}
	for line := range strings.Lines(string(data)) {
		key, value, ok := strings.Cut(strings.TrimSpace(line), "=")
		if !ok || strings.HasPrefix(key, "#") || strings.HasPrefix(key, ";") {
			continue
		}
		key, value = expand(unquote(key)), expand(unquote(value))
		if key, isList := strings.CutSuffix(key, "[]"); isList {
			own[key] += value + "\n"
		} else {
			own[key] = value
		}
	}
	for key, value := range own {
		if rc[key] == "" && value != "null" {
			rc[key] = value
		}
	}
	return err
}

func unquote(value string) string {
	value = strings.TrimSpace(value)
	if unquoted, err := jsonx.Decode[string]([]byte(value)); err == nil && value[0] == '"' {
		return unquoted
	}
	if len(value) > 1 && value[0] == '\'' && value[len(value)-1] == '\'' {
		return value[1 : len(value)-1]
	}
	if comment := strings.IndexAny(value, ";#"); comment >= 0 {
		return strings.TrimSpace(value[:comment])
	}
	return value
}

// registry returns that of a package, with no slash at its end.
func (rc npmrc) registry(name string) string {
	scope, _, _ := strings.Cut(name, "/")
	return strings.TrimRight(cmp.Or(rc[scope+":registry"], rc["registry"], publicRegistry), "/")
}

// authorization returns the credentials whose //HOST/PATH/ is the longest start of an address.
func (rc npmrc) authorization(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	for dir := path.Clean("/" + u.Path); ; dir = path.Dir(dir) {
		place := "//" + u.Host + strings.TrimSuffix(dir, "/")
		setting := func(name string) string { return cmp.Or(rc[place+"/:"+name], rc[place+":"+name]) }
		switch {
		case setting("_authToken") != "":
			return "Bearer " + setting("_authToken")
		case setting("_auth") != "":
			return "Basic " + setting("_auth")
		case setting("username") != "":
			password, _ := base64.StdEncoding.DecodeString(setting("_password"))
			return "Basic " + base64.StdEncoding.EncodeToString([]byte(setting("username")+":"+string(password)))
		case dir == "/":
			return ""
		}
	}
}

// transport applies the settings for proxies and certificates.
func (rc npmrc) transport(proxies httpproxy.Config, env map[string]string) (*http.Transport, error) {
	if proxy := cmp.Or(rc["https-proxy"], rc["proxy"]); proxy != "" && proxy != "false" {
		proxies.HTTPProxy, proxies.HTTPSProxy = proxy, proxy
	}
	proxies.NoProxy = cmp.Or(strings.ReplaceAll(rc["noproxy"], "\n", ","), proxies.NoProxy)
	transport := newTransport(proxies)
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: rc["strict-ssl"] == "false"}
	authorities := []byte(strings.ReplaceAll(rc["ca"], `\n`, "\n"))
	if file := rc["cafile"]; file != "" {
		if inHome, ok := strings.CutPrefix(file, "~/"); ok {
			file = filepath.Join(env["HOME"], inHome)
		}
		var err error
		if authorities, err = os.ReadFile(file); err != nil {
			return nil, fmt.Errorf("npm's cafile: %w", err)
		}
	}
	if len(authorities) > 0 { // They replace the system's, as they do for npm.
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("npm's ca or cafile holds no certificate")
		}
	} else if extra, err := os.ReadFile(env["NODE_EXTRA_CA_CERTS"]); err == nil {
		if pool, err := x509.SystemCertPool(); err == nil && pool.AppendCertsFromPEM(extra) {
			transport.TLSClientConfig.RootCAs = pool
		}
	}
	return transport, nil
}
