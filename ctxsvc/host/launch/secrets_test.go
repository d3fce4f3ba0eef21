package launch_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSecretsAreMatchedByWholeWords(t *testing.T) {
	const secret = `GH_PAT MYSQL_PWD PGPASSWORD APIKEY OPENAI_APIKEY my_token AWS_SECRET_ACCESS_KEY
		DB_PASS SSHPASS API_KEY2 npm_config__auth npm_config_//example.test/:_authToken stripeKey
		CLIENTSECRET GPG_PASSPHRASE REDISCLI_AUTH DSH_X BW_SESSION OP_SESSION_my SLACK_WEBHOOK_URL
		DOCKER_AUTH_CONFIG`
	const ordinary = `GIT_CONFIG_KEY_0 KEYCLOAK_URL PWD OLDPWD PATH MONKEY XKB_KEYBOARD TOKENIZERS_PARALLELISM
		MAX_TOKENS SSH_AUTH_SOCK XAUTHORITY GIT_AUTHOR_NAME PASSENGER_ENV BYPASS_CACHE SECRETARY PATTERN
		TIKTOKEN_CACHE_DIR`
	var inherited []string
	for name := range strings.FieldsSeq(secret) {
		inherited = append(inherited, name+"=x")
	}
	want := map[string]string{}
	for name := range strings.FieldsSeq(ordinary) {
		inherited = append(inherited, name+"=x")
		want[name] = "x"
	}
	assert.Equal(t, want, read(t, dirWith(t, "A=project"), dirWith(t, "B=user"), inherited...).ForPrograms())
}

func TestSecretsAreCutOutOfValues(t *testing.T) {
	for value, want := range map[string]string{
		"postgres://app:p@ss@db/live":                "postgres://app@db/live",
		"app:hunter2@tcp(db:3306)/live":              "app@tcp(db:3306)/live",
		"Name=a;AccountKey=abc==;SharedAccessKey=d=": "Name=a;AccountKey=;SharedAccessKey=",
		"postgres://app:hun/ter2@db/live":            "postgres://app@db/live",
		"me:hunter2@proxy:3128":                      "me@proxy:3128",
		`{"user": "a", "password": "hun\"ter2"}`:     `{"user": "a", "password": ""}`,
		"-v --password hunter2 -x":                   "-v --password  -x",
		"http://[::1]:80/a@b":                        "http://[::1]:80/a@b",
		"jdbc:oracle:thin:app/hunter2@db:1521/live":  "jdbc:oracle:thin:app@db:1521/live",
		"redis://:hunter2@cache:6379":                "redis://@cache:6379",
		"https://t0ken@a.test,https://u:p@b.test/x":  "https://a.test,https://b.test/x",
		"Server=db;Password=hunter2;User=app":        "Server=db;Password=;User=app",
		"-Xmx1g -Dhttp.proxyPassword='a b' -Dx=y":    "-Xmx1g -Dhttp.proxyPassword= -Dx=y",
		"Authorization: Bearer hunter2":              "Authorization: ",
		"-----BEGIN RSA PRIVATE KEY-----\nhunter2\n": "",
		"ssh://git@example.test:22/a@b":              "ssh://git@example.test:22/a@b",
		"https://example.test:8443/@scope/name":      "https://example.test:8443/@scope/name",
	} {
		assert.Equal(t, want, read(t, t.TempDir(), t.TempDir(), "A="+value).ForPrograms()["A"])
	}
}

func TestACredentialIsSecretWhateverItsName(t *testing.T) {
	env := read(t, t.TempDir(), t.TempDir(), "ACME=sk-1")
	assert.Contains(t, env.ForPrograms(), "ACME")
	env.MarkSecret("ACME")
	assert.Empty(t, env.ForPrograms())
}

func TestAnEnvFileThatIsAPipeIsPassedOver(t *testing.T) {
	project := t.TempDir()
	require.NoError(t, syscall.Mkfifo(project+"/.env", 0o600))
	assert.Equal(t, map[string]string{"A": "1"}, read(t, project, t.TempDir(), "A=1").All())
}
