package source

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Kind is a way to get a plugin.
type Kind string

// The kinds of source.
const (
	Local Kind = "local"
	URL   Kind = "url"
	Git   Kind = "git"
	NPM   Kind = "npm"
	OCI   Kind = "oci"
)

// Spec says where a plugin comes from.
type Spec struct {
	Kind Kind
	// Address is an absolute path, a URL, a git remote, a package's name, or HOST/REPOSITORY.
	Address string
	// Ref is a URL's sha256=HEX, a git revision, a version, range or tag, or an OCI tag or digest.
	Ref string
	// Dir is the plugin's directory within a git repository.
	Dir string
}

// Parse reads what a user gives to dsh plugin add. What exists on disk wins over any other reading.
func Parse(text, cwd string) (Spec, error) {
	local := func(path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(cwd, path)
	}
	scheme, rest, _ := strings.Cut(text, ":")
	address, _, _ := strings.Cut(text, "#")
	_, missing := os.Lstat(local(text))
	switch {
	case text == "" || text[0] == '-':
		return Spec{}, fmt.Errorf("%q is not the source of a plugin", text)
	case isBareRepository(local(address)):
		return parseGit("file://" + local(address) + text[len(address):])
	case missing == nil:
		return Spec{Kind: Local, Address: local(text)}, nil
	case isGit(address):
		return parseGit(text)
	case scheme == "http" || scheme == "https":
		return parseURL(text)
	case scheme == "file" || scheme == "link":
		return Spec{Kind: Local, Address: local(strings.TrimPrefix(rest, "//"))}, nil
	case scheme == "npm":
		return parseNPM(rest)
	case scheme == "oci":
		return parseOCI(strings.TrimPrefix(rest, "//"))
	case matches(`^(localhost|[\w-]+(\.[\w-]+)+)(:\d+)?/.+[:@]`, text):
		return parseOCI(text)
	case looksLikePath(text):
		return Spec{}, fmt.Errorf("%s: no such file or directory (a source elsewhere starts with "+
			"npm:, github:, git+https://, oci:// or https://)", text)
	}
	return parseNPM(text)
}

func matches(pattern, s string) bool { return regexp.MustCompile(pattern).MatchString(s) }

func looksLikePath(text string) bool {
	isFile := wasm.IsPluginFile(text) || strings.HasSuffix(text, ".tgz") || strings.HasSuffix(text, ".tar.gz")
	return isFile || strings.ContainsAny(text[:1], "./~") || text[0] != '@' && strings.Contains(text, "/")
}

func isBareRepository(dir string) bool {
	return isFile(filepath.Join(dir, "HEAD")) && isDir(filepath.Join(dir, "objects"))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isGit(address string) bool {
	return matches(`^(git\+\w+://|git://|ssh://|(github|gitlab|bitbucket):|[\w.-]+@[\w.-]+:)`, address) &&
		!strings.Contains(address, "@sha256:") ||
		matches(`^(https?|file)://.*\.git/?$|^https://(github\.com|gitlab\.com|codeberg\.org)/[^/]+/[^/]+/?$`, address)
}

func parseGit(text string) (Spec, error) {
	address, fragment, _ := strings.Cut(strings.TrimPrefix(text, "git+"), "#")
	hosts := map[string]string{"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
	if scheme, rest, _ := strings.Cut(address, ":"); hosts[scheme] != "" {
		address = "https://" + hosts[scheme] + "/" + strings.TrimSuffix(rest, ".git") + ".git"
	}
	spec := Spec{Kind: Git, Address: address}
	for part := range strings.SplitSeq(fragment, "&") {
		if dir, ok := strings.CutPrefix(part, "path:"); ok {
			spec.Dir = strings.Trim(dir, "/")
		} else {
			spec.Ref = cmp.Or(part, spec.Ref)
		}
	}
	switch {
	case !matches(`^((https?|ssh|git|file)://|\w[\w.-]*@[\w.-]+:)`, address):
		return spec, fmt.Errorf("%s is not a git address over https, ssh, git or file", withoutPassword(address))
	case !matches(`^(\w[\w./+@-]*)?$`, spec.Ref):
		return spec, fmt.Errorf("%q is not a branch, tag or commit", spec.Ref)
	case spec.Dir != "" && !filepath.IsLocal(spec.Dir):
		return spec, fmt.Errorf("the path %q leaves the repository", spec.Dir)
	}
	return spec, nil
}

func parseURL(text string) (Spec, error) {
	address, fragment, _ := strings.Cut(text, "#")
	if u, err := url.Parse(address); err != nil || u.Host == "" {
		return Spec{}, fmt.Errorf("%s is not a URL", withoutPassword(address))
	}
	if !matches(`^(sha256=[0-9a-fA-F]{64})?$`, fragment) {
		return Spec{}, fmt.Errorf("after the # of a URL, give sha256= and 64 hex digits, not %q", fragment)
	}
	return Spec{Kind: URL, Address: address, Ref: strings.ToLower(fragment)}, nil
}

func parseNPM(text string) (Spec, error) {
	spec := Spec{Kind: NPM, Address: text}
	if at := strings.LastIndex(text, "@"); at > 0 {
		spec.Address, spec.Ref = text[:at], text[at+1:]
	}
	return spec, checkPackageName(spec.Address)
}

func checkPackageName(name string) error {
	if len(name) > 214 || !matches(`^(@\w[\w.~-]*/)?\w[\w.~-]*$`, name) {
		return fmt.Errorf("%.80q is not the name of an npm package", name)
	}
	return nil
}

func parseOCI(text string) (Spec, error) {
	const form = `^([\w.-]+(?::\d+)?(?:/[a-z0-9][a-z0-9._-]*)+)(?::(\w[\w.-]*))?(?:@(sha256:[0-9a-f]{64}))?$`
	parts := regexp.MustCompile(form).FindStringSubmatch(text)
	if parts == nil {
		return Spec{}, fmt.Errorf("%q is not an OCI reference, such as oci://registry.example/team/notes:1.0", text)
	}
	return Spec{Kind: OCI, Address: parts[1], Ref: cmp.Or(parts[3], parts[2], "latest")}, nil
}

// String is what [Parse] reads back, from any directory. It holds no password.
func (s Spec) String() string {
	join := func(head, separator, tail string) string {
		if tail == "" {
			return head
		}
		return head + separator + tail
	}
	switch s.Kind {
	case URL:
		return join(withoutPassword(s.Address), "#", s.Ref)
	case Git:
		address := withoutPassword(s.Address)
		if strings.Contains(address, "://") {
			address = "git+" + address
		}
		fragment := s.Ref
		if s.Dir != "" {
			fragment = strings.TrimPrefix(fragment+"&path:"+s.Dir, "&")
		}
		return join(address, "#", fragment)
	case NPM:
		return join("npm:"+s.Address, "@", s.Ref)
	case OCI:
		if strings.Contains(s.Ref, ":") {
			return "oci://" + s.Address + "@" + s.Ref
		}
		return join("oci://"+s.Address, ":", s.Ref)
	}
	return s.Address
}

// Origin is what all versions of a plugin from this source have in common.
func (s Spec) Origin() string {
	s.Ref = ""
	if s.Kind == URL || s.Kind == Local {
		address, _, _ := strings.Cut(s.String(), "?")
		dir, _ := path.Split(address)
		versions := regexp.MustCompile(`/v?\d+(\.\d+)+(-[\w.]+)?/$`)
		return versions.ReplaceAllString(dir, "/") + loader.WithoutVersion(s.FileName())
	}
	return strings.TrimSuffix(strings.TrimSuffix(s.String(), "/"), ".git")
}

// FileName is the last part of the address, with no extension.
func (s Spec) FileName() string {
	address, _, _ := strings.Cut(s.Address, "?")
	name := path.Base(cmp.Or(s.Dir, address))
	for _, extension := range slices.Concat([]string{".git", ".tgz", ".tar.gz", ".tar"}, wasm.Extensions()) {
		name = strings.TrimSuffix(name, extension)
	}
	return name
}

// withoutPassword drops all of an HTTP user, since a token may stand in the name's place.
func withoutPassword(address string) string {
	return regexp.MustCompile(`^(https?://)[^/]*@`).ReplaceAllString(address, "$1")
}
