package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

const dockerHub = "registry-1.docker.io"

type dockerConfig struct {
	Auths map[string]struct {
		Auth     string `json:"auth"`
		Username string `json:"username"`
		Password string `json:"password"`
	} `json:"auths"`
	Store   string            `json:"credsStore"`
	Helpers map[string]string `json:"credHelpers"`
}

// dockerLogin returns USER:PASSWORD as docker login saved it for a registry, or "".
func dockerLogin(ctx context.Context, env map[string]string, host string) (string, error) {
	file := filepath.Join(cmp.Or(env["DOCKER_CONFIG"], filepath.Join(env["HOME"], ".docker")), "config.json")
	data, err := text.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	config, err := jsonx.Decode[dockerConfig](data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	if host == dockerHub {
		host = "https://index.docker.io/v1/"
	}
	if helper := cmp.Or(config.Helpers[host], config.Store); helper != "" {
		if login := askHelper(ctx, helper, host); login != "" {
			return login, nil
		}
	}
	for _, key := range []string{host, "https://" + host, "http://" + host} {
		if saved := config.Auths[key]; saved.Username != "" {
			return saved.Username + ":" + saved.Password, nil
		} else if login, _ := base64.StdEncoding.DecodeString(saved.Auth); len(login) > 0 {
			return string(login), nil
		}
	}
	return "", nil
}

// askHelper takes any failure for "no login", which is how a helper says that. A public pull needs none.
func askHelper(ctx context.Context, helper, host string) string {
	cmd := exec.CommandContext(ctx, "docker-credential-"+helper, "get")
	cmd.Stdin = strings.NewReader(host)
	output, _ := cmd.Output()
	login, _ := jsonx.Decode[struct {
		Username string `json:"Username"`
		Secret   string `json:"Secret"`
	}](output)
	if login.Secret == "" {
		return ""
	}
	return login.Username + ":" + login.Secret
}
