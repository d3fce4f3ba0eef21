package netguard

import (
	"net/netip"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPublicAddresses(t *testing.T) {
	for _, address := range []string{"8.8.8.8", "198.18.0.5", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"} {
		assert.True(t, IsPublic(netip.MustParseAddr(address)), address)
	}
	for _, address := range []string{
		"127.0.0.1", "0.0.0.0", "0.1.2.3", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1",
		"224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1%eth0", "fd00::1", "fec0::1", "::ffff:10.0.0.1",
		"::10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:7f00:1::",
	} {
		assert.False(t, IsPublic(netip.MustParseAddr(address)), address)
	}
}

func TestPublicNames(t *testing.T) {
	for name, public := range map[string]bool{
		"go.dev": true, "Go.Dev.": true, "example.xn--p1ai": true,
		"wiki": false, "a.localhost": false, "db.INTERNAL.": false, "2130706433": false, "0x7f.1": false, "a..": false,
	} {
		assert.Equal(t, public, IsPublicName(name), name)
	}
}

func TestRedirects(t *testing.T) {
	plain, secure := &url.URL{Scheme: "http", Host: "a.test"}, &url.URL{Scheme: "https", Host: "a.test"}
	assert.NoError(t, CheckRedirect(plain, secure, MaxRedirects))
	assert.ErrorIs(t, CheckRedirect(plain, secure, MaxRedirects+1), ErrTooManyRedirects)
	assert.ErrorContains(t, CheckRedirect(secure, plain, 1), "https to http")
	assert.ErrorContains(t, CheckRedirect(plain, &url.URL{Scheme: "file", Path: "/x"}, 1), "not an http")
}
