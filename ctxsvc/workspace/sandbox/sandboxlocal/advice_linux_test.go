package sandboxlocal

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestNamesWhatForbidsUserNamespaces(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"proc/sys/user/max_user_namespaces", "0\n", "sysctl user.max_user_namespaces="},
		{"proc/sys/kernel/unprivileged_userns_clone", "0\n", "sysctl kernel.unprivileged_userns_clone=1"},
		{"proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "AppArmor"},
		{"proc/sys/kernel/apparmor_restrict_unprivileged_userns", "0\n", "outer sandbox"},
		{".dockerenv", "", "container"},
	} {
		assert.Contains(t, namespaceRemedy(fstest.MapFS{c.file: {Data: []byte(c.content)}}), c.want)
	}
}
