package web

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"strings"
)

// signedOutStyle is in the page, because a browser that is not signed in gets no other file.
const signedOutStyle = `
:root { color-scheme: light dark; font: 15px/1.6 system-ui, sans-serif; background: light-dark(#fff, #17181b); }
main { max-width: 560px; margin: 12vh auto; padding: 0 16px; }
section + section { margin-top: 32px; padding-top: 16px; border-top: 1px solid #8884; }
h1 { font-size: 20px; }
code { display: block; padding: 10px 12px; border-radius: 8px; background: #8882; }
code { font-size: 13px; overflow-wrap: anywhere; user-select: all; }
`

const signedOutPage = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>dsh</title>
<style>%s</style>
<main>
<section>
<h1>This browser is not signed in to dsh</h1>
<p>Each link works once, and one in a log soon expires. Use the newest link that dsh printed, or open this file:</p>
<code>%[2]s</code>
</section>
<section lang="zh">
<h1>此浏览器尚未登录 dsh</h1>
<p>每个链接只能使用一次，日志中的链接很快会过期。请使用 dsh 最新打印的链接，或打开这个文件：</p>
<code>%[2]s</code>
</section>
</main>
`

func serveSignedOut(w http.ResponseWriter, linkFile string) {
	hash := sha256.Sum256([]byte(signedOutStyle))
	style := "style-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
	w.Header().Set("Content-Security-Policy", strings.Replace(contentPolicy, "style-src 'self'", style, 1))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusUnauthorized)
	fmt.Fprintf(w, signedOutPage, signedOutStyle, html.EscapeString(linkFile))
}
