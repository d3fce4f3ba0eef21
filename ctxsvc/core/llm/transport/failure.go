package transport

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/runtime/fault"
)

const maxErrorBytes = 64 << 10

// What providers say, matched in lower case with _ and - as spaces.
const (
	quotaWording = `insufficient (\w+ )?(quota|balance|credits?|budget|funds)|exceeded your (\w+ )?quota` +
		`|out of (quota|credits?|budget)|arrearage` +
		`|(quota|balance|credits?|budget|usage limit) ((is|are|was|has|have|been) )*` +
		`(exceeded|exhausted|reached|depleted|insufficient|used up|too low)` +
		`|(exceeded|exhausted|reached|used up) (\w+ ){0,3}(quota|balance|credits|budget|usage limit)`
	// Providers use the word quota for limits that pass too.
	briefWording = `(per|this|each|every|/) ?(min|minute|sec|second)s?(\b|per)|\b[rtq]p[ms]\b|concurren` +
		`|"allocated quota exceeded|error code#token limit` // These two are DashScope's tokens per minute.
	retryWording = `(retry|try again) ((in|after) \d|later|shortly)|retrydelay`
	finalWording = `insufficient|balance|credit|funds|per ?(day|month)|daily|monthly`
	// Gemini answers 400 to a bad key.
	badKeyWording = `api key (not valid|expired)`
	// A gateway may send such an error with the status 200.
	overloadWording = `server error|overloaded|unavailable`
	// OpenAI answers 429 to a single request that is larger than a whole minute's limit.
	oversizeWording = `request too large`
	overflowWording = `context (length|window|size) ((is|was|has|been|limit) )*(exceeded|overflow)` +
		`|max(imum)? (\w+ )?context (length|window)` +
		`|(exceed(s|ed)?|longer than) ([\w']+ ){0,4}context (length|window|size)|maximum model length` +
		`|too (long|large) for (\w+ ){0,2}(model|context)|(prompt|input) (is )?too long` +
		`|range of input length|exceeded model token limit|maximum prompt length|prompt exceeds max` +
		`|reduce the length of the messages|input token count.* exceeds|input tokens exceed` +
		`|greater than the context length|context (length of only|overflows)|exceed context limit` +
		`|reduce the length of the prompt|tokens in the prompt cannot exceed|too long to fit into the model` +
		`|inputs. tokens \+ .max new tokens. must be`
)

// apiError is a provider's account of a failure.
type apiError struct {
	message       string
	detail        string // This joins the code, type and message.
	status        int    // llama.cpp and vLLM give the HTTP status as a numeric code.
	whole         string // This is the whole body, in the form of detail.
	hasRetryAfter bool
}

func plainWords(s string) string {
	return strings.NewReplacer("_", " ", "-", " ").Replace(strings.ToLower(s))
}

func (e apiError) says(wording string) bool { return regexp.MustCompile(wording).MatchString(e.detail) }

// isBrief reports whether a spent quota comes back by itself soon, as a balance does not.
func (e apiError) isBrief() bool {
	mentions := func(wording string) bool { return regexp.MustCompile(wording).MatchString(e.whole) }
	if mentions(briefWording) {
		return true
	}
	return (e.hasRetryAfter || mentions(retryWording)) && !mentions(finalWording)
}

func (e apiError) code(status int) fault.Code {
	switch {
	case status == http.StatusPaymentRequired:
		return llm.Quota
	case status != http.StatusUnauthorized && e.says(quotaWording) && e.isBrief():
		return llm.RateLimit
	case status == http.StatusUnauthorized || status == http.StatusForbidden,
		status == http.StatusBadRequest && e.says(badKeyWording):
		return llm.Auth
	case mayBeOverflow(status) && e.says(overflowWording):
		return llm.ContextWindowExceeded
	case status == http.StatusRequestEntityTooLarge,
		status == http.StatusTooManyRequests && e.says(oversizeWording):
		return llm.InvalidRequest
	// A gateway that is unavailable may blame the quota of one of its upstreams.
	case e.says(quotaWording) && (status <= http.StatusInternalServerError || e.says(finalWording)):
		return llm.Quota
	case status == http.StatusTooManyRequests:
		return llm.RateLimit
	case status == http.StatusRequestTimeout:
		return llm.Timeout
	case status == http.StatusBadRequest || status == http.StatusUnprocessableEntity:
		return llm.InvalidRequest
	case status == http.StatusNotImplemented: // A file server answers a POST so, and no wait changes that.
	case status >= http.StatusInternalServerError:
		return llm.Server
	}
	return fault.Code("HTTP_" + strconv.Itoa(status))
}

func mayBeOverflow(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusUnprocessableEntity ||
		status == http.StatusInternalServerError
}

// StreamError is the failure of a reply that began well. llama.cpp calls a context
// that fills up on the way a server error, but repeating the request would not help.
func StreamError(event []byte) error {
	e := parseError(event)
	status := e.status
	hasStatus := status != 0
	if e.says(overflowWording) || !hasStatus && e.says(`invalid request error`) {
		status = http.StatusBadRequest
	} else if !hasStatus {
		status = http.StatusInternalServerError
	}
	message := cmp.Or(e.message, fmt.Sprintf("the server reported an error in the middle of its reply: %.500s", event))
	return &llm.Failure{Code: e.code(status), Message: message}
}

// Refusal is the failure of a response whose status is not a success.
func Refusal(response *http.Response, body io.Reader) error {
	data, _ := io.ReadAll(io.LimitReader(body, maxErrorBytes)) // The status stands even if the body is cut.
	e, status := parseError(data), response.StatusCode
	if target, err := response.Location(); err == nil && status < http.StatusBadRequest {
		e.message = fmt.Sprintf("the server redirects to %s, which is not followed: "+
			"change baseURL if you trust that address", target.Redacted())
	}
	if e.message == "" {
		e.message = fmt.Sprintf("%s answered HTTP %s", response.Request.URL.Redacted(), response.Status)
		if words := plainText(data); words != "" {
			e.message += ": " + words
		}
	}
	wait := cmp.Or(retryAfter(response.Header), retryDelay(data))
	e.hasRetryAfter = wait > 0
	return &llm.Failure{
		Code:         e.code(status),
		Message:      e.message,
		Status:       status,
		RetryAfterMs: wait,
	}
}

// retryDelay returns the wait that Gemini asks for in the body of an error, or 0.
func retryDelay(body []byte) (ms int64) {
	match := regexp.MustCompile(`"retryDelay":\s*"([\d.]+s)"`).FindSubmatch(body)
	if match == nil {
		return 0
	}
	delay, _ := time.ParseDuration(string(match[1])) // One that is not valid is 0.
	return delay.Milliseconds()
}

// retryAfter returns the wait that a response asks for, or 0.
func retryAfter(header http.Header) (ms int64) {
	if exact, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && exact > 0 {
		return int64(min(exact, 1e12))
	}
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return int64(min(seconds, 1e9) * 1000)
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // The two clocks may differ.
	if err != nil {
		now = time.Now()
	}
	return max(date.Sub(now).Milliseconds(), 0)
}
