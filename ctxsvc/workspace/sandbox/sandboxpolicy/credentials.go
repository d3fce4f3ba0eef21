package sandboxpolicy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
)

// credentialStores are where other programs keep keys, tokens and cookies. See
// [service.expand] for the notation.
const credentialStores = `
	.ssh .gnupg $GNUPGHOME .netrc $NETRC .authinfo .git-credentials config:git/credentials
	.aws $AWS_SHARED_CREDENTIALS_FILE $AWS_WEB_IDENTITY_TOKEN_FILE config:gcloud $CLOUDSDK_CONFIG .gsutil .boto .s3cfg
	$GOOGLE_APPLICATION_CREDENTIALS .azure $AZURE_CONFIG_DIR .oci config:doctl config:hcloud .fly config:rclone
	.kube $KUBECONFIG .docker/config.json $DOCKER_CONFIG/config.json .dockercfg config:containers/auth.json
	$XDG_RUNTIME_DIR/containers/auth.json $REGISTRY_AUTH_FILE config:helm/registry config:helm/repositories.yaml
	.vault-token .terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json config:sops/age
	config:gh $GH_CONFIG_DIR config:hub config:glab-cli config:netlify data:com.vercel.cli config:.wrangler
	.pgpass $PGPASSFILE .pg_service.conf .my.cnf .mylogin.cnf .databrickscfg config:temporalio $TEMPORAL_CONFIG_FILE
	.password-store $PASSWORD_STORE_DIR data:keyrings data:kwalletd data:gopass data:python_keyring .pki
	config:op config:1Password config:Bitwarden config:Bitwarden+CLI Library/Keychains
	.cargo/credentials .cargo/credentials.toml $CARGO_HOME/credentials $CARGO_HOME/credentials.toml
	.pypirc config:pypoetry/auth.toml data:uv/credentials .gem/credentials data:gem/credentials
	.composer/auth.json config:composer/auth.json .m2/settings-security.xml
	.cache/huggingface/token .cache/huggingface/stored_tokens .huggingface/token $HF_HOME/token .kaggle
	.codex/auth.json $CODEX_HOME/auth.json .claude/.credentials.json $CLAUDE_CONFIG_DIR/.credentials.json .claude.json
	.codex-child .claude-child
	.gemini/oauth_creds.json .gemini/.env .qwen/oauth_creds.json config:github-copilot data:opencode/auth.json
	.dsh/.credentials.yaml .dsh/.env .dsh/secrets .npm/_logs
	.bash_history .zsh_history .zhistory $HISTFILE .zsh_sessions .bash_sessions data:fish/fish_history data:atuin
	.python_history .node_repl_history .psql_history .mysql_history .rediscli_history
	config:vivaldi config:opera .librewolf .thunderbird
	.mozilla snap/chromium snap/firefox .var/app/org.mozilla.firefox .var/app/org.chromium.Chromium
	.var/app/com.google.Chrome config:chromium config:google-chrome config:microsoft-edge config:BraveSoftware
	config:mozilla Library/Safari Library/Cookies Library/Containers/com.apple.Safari
	Library/Application+Support/Chromium Library/Application+Support/Google/Chrome Library/Application+Support/Firefox
	Library/Application+Support/Microsoft+Edge Library/Application+Support/BraveSoftware`

// hider adds what it hides to a survey and a policy.
type hider struct {
	*service
	v        *survey
	policy   *sandbox.Policy
	readable []string
}

func (h hider) mayHide(path, target string) bool {
	// A file that a variable names in a project is the project's own, like its .env.
	isProjects := target == path && sandbox.Within(path, h.policy.Projects...) && !h.user().holdsHome(*h.policy, path)
	return !isProjects && !holdsAny(target, h.policy.Writable) && !sandbox.Within(target, h.readable...) &&
		!sandbox.Within(target, h.v.hidden...) && !sandbox.Within(target, "/dev", "/proc") && exists(target)
}

func (h hider) hide(path string) (target string, ok bool) {
	if target, _ = h.v.follow(path); !h.mayHide(path, target) {
		return "", false
	}
	h.v.hidden, h.policy.Credentials = append(h.v.hidden, target), append(h.policy.Credentials, target)
	return target, true
}

// substitute hides a file if it has secrets, and returns the path of its copy.
func (h hider) substitute(file mixedFile) (copied string) {
	if !h.v.paths.Exists(file.path) {
		return ""
	}
	target, _ := h.v.follow(file.path)
	for _, made := range h.policy.Substitutes {
		if made.Path == target {
			return made.Copy
		}
	}
	// A dotfiles repository would seem to have changed.
	isDotfile := file.isOwnWork && target != file.path && sandbox.Within(target, h.policy.Projects...)
	if isDotfile || !h.mayHide(file.path, target) {
		return ""
	}
	content, err := gitdir.ReadFile(file.path, gitdir.MaxFileBytes)
	if err != nil {
		return ""
	}
	includesSecrets := false
	if file.gitDepth > 0 {
		content, includesSecrets = h.relocateIncludes(file, content)
	}
	copied, hasSecrets := h.redacted(file, content, includesSecrets)
	if !hasSecrets {
		return ""
	}
	if _, ok := h.hide(file.path); ok && copied != "" { // Without a copy the file is still hidden.
		h.policy.Substitutes = append(h.policy.Substitutes, sandbox.Substitute{
			Path: target, Copy: copied, Variable: file.variable, Value: file.prefix + copied,
		})
	}
	return copied
}

// hideCredentials hides the stores that exist now, but for what the user has opened.
func (s *service) hideCredentials(v *survey, policy *sandbox.Policy, readable []string) {
	u, h := s.user(), hider{s, v, policy, readable}
	for _, path := range u.stores {
		if !v.paths.Exists(path) {
			continue
		}
		if dir, ok := h.hide(path); ok {
			for _, link := range linkedSecrets(dir) {
				h.hide(link)
			}
		}
	}
	for _, file := range u.mixed {
		h.substitute(file)
	}
	s.nameGitConfigs(v, policy)
	for _, path := range readable {
		if sandbox.Within(path, policy.Credentials...) {
			v.readable = append(v.readable, path)
		}
	}
}

// linkedSecrets lists the links in a store, as a dotfiles manager makes them, but for the public files.
func linkedSecrets(dir string) (links []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		isPublic := slices.Contains([]string{".pub", ".conf", ".d"}, filepath.Ext(name)) ||
			slices.Contains([]string{"known_hosts", "authorized_keys"}, name) ||
			name == "config" && filepath.Base(dir) != ".kube"
		if entry.Type() == fs.ModeSymlink && !isPublic {
			links = append(links, filepath.Join(dir, name))
		}
	}
	return links
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
