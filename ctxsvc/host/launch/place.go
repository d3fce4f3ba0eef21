package launch

import (
	"cmp"
	"strings"
)

// A place is where a session works: a directory of this machine, or HOST:DIR.

// SplitPlace returns the machine of a place, which is empty for this one, and its directory. As
// with scp, a colon ends the host unless it is in brackets or follows a slash.
func SplitPlace(place string) (host, dir string) {
	inBrackets := false
	for i, r := range place {
		switch {
		case r == '/':
			return "", place
		case r == '[', r == ']':
			inBrackets = r == '['
		case r == ':' && !inBrackets && i > 0:
			return place[:i], place[i+1:]
		}
	}
	return "", place
}

// JoinPlace is the reverse of [SplitPlace].
func JoinPlace(host, dir string) string {
	return strings.TrimPrefix(host+":", ":") + dir
}

// Place returns where a new session works unless it names another place.
func (i *Info) Place() string {
	if remote := i.remote.Load(); remote != nil {
		return *remote
	}
	return cmp.Or(i.Remote, i.Cwd)
}

// SettlePlace replaces [Info.Remote] with the spelling that its machine has given it.
func (i *Info) SettlePlace(place string) { i.remote.Store(&place) }
