// Package netguard holds the rules for HTTP requests whose address a model or a plugin chose.
package netguard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
)

// MaxRedirects is how many redirects one request may follow.
const MaxRedirects = 10

// ErrTooManyRedirects ends a request after [MaxRedirects].
var ErrTooManyRedirects = fmt.Errorf("there were over %d redirects", MaxRedirects)

// CheckURL refuses what is not an http or https URL.
func CheckURL(u *url.URL) error {
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return fmt.Errorf("%.200q is not an http or https URL", u.Redacted())
	}
	return nil
}

// CheckRedirect says whether the redirect with this number, counted from 1, may be followed.
func CheckRedirect(from, to *url.URL, number int) error {
	if number > MaxRedirects {
		return ErrTooManyRedirects
	}
	if from.Scheme == "https" && to.Scheme != "https" {
		return errors.New("a redirect from https to http is not followed")
	}
	return CheckURL(to)
}

// Dial connects only to an IP address that check accepts. It asks after the name has been
// resolved, so a name cannot lead to one address when checked and to another when used.
func Dial(ctx context.Context, network, address string, check func(netip.Addr) error) (net.Conn, error) {
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return check(to.Addr().Unmap())
	}}
	return dialer.DialContext(ctx, network, address)
}

// IsLocal reports whether an address is on this machine or its link.
func IsLocal(address netip.Addr) bool { return !address.Unmap().IsGlobalUnicast() }

// IsPublic reports whether an address is on the internet, and not on a network that trusts this machine.
func IsPublic(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(address) }
	// NAT64 and 6to4 addresses stand for the IPv4 address inside them.
	switch bytes := address.As16(); {
	case within("64:ff9b::/96"):
		return IsPublic(netip.AddrFrom4([4]byte(bytes[12:])))
	case within("2002::/16"):
		return IsPublic(netip.AddrFrom4([4]byte(bytes[2:6])))
	case address.Is6():
		return within("2000::/3")
	}
	// 198.18.0.0/15 is left out, because tunnelling proxies give every public name such an address.
	reserved := []string{"0.0.0.0/8", "100.64.0.0/10", "168.63.129.16/32", "192.0.0.0/24", "240.0.0.0/4"}
	return !IsLocal(address) && !address.IsPrivate() && !slices.ContainsFunc(reserved, within)
}

// IsPublicName reports whether a host name could be on the internet. It is all that can be
// said of a name that only a proxy can resolve.
func IsPublicName(name string) bool {
	labels := strings.Split(strings.TrimSuffix(strings.ToLower(name), "."), ".")
	top := labels[len(labels)-1]
	// A last label that starts with a digit spells an address, as in 0x7f.1.
	if len(labels) < 2 || top == "" || top[0] < 'a' || top[0] > 'z' {
		return false
	}
	private := []string{"localhost", "localdomain", "local", "internal", "intranet", "lan", "home", "corp", "arpa"}
	return !slices.Contains(private, top)
}
