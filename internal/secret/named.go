package secret

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

// A name is that of a variable, a key, an option or a header. Its last words say what its value is.
const (
	passwordName = `pass(?:word|wd|phrase)|(?:^|[_-])pass|\w[_-]pwd`
	tokenName    = `token|(?:api|app|access|licen[sc]e|activation|auth|secret|private|shared|agent|linking)[_-]?key|` +
		`activation[_-]?code|client[_-]?secret`
	// What has one of these names is as often the name of a secret as the secret itself.
	vagueName = `secret|credentials?|(?:^|-)sig(?:nature)?`
	loginName = `(?:^|[_.-])auth|authorization|cookie`
)

var (
	nameHints = []string{"pass", "pwd", "token", "key", "secret", "activation", "credential", "sig", "auth", "cookie"}
	// nameEnds are the last words of all the names above.
	nameEnds = []string{
		"pass", "password", "passwd", "passphrase", "pwd", "token", "key", "code", "secret", "credential", "credentials",
		"sig", "signature", "auth", "authorization", "cookie",
	}

	isPassword = lazyregexp.Whole(`.*(?:` + passwordName + `)`)
	isToken    = lazyregexp.Whole(`.*(?:` + tokenName + `)`)
	isVague    = lazyregexp.Whole(`.*(?:` + vagueName + `)`)
	isLogin    = lazyregexp.Whole(`.*(?:` + loginName + `)`)
	// isSignature reports what grants access in a URL, and is public beside a download.
	isSignature = lazyregexp.Whole(`(?:.*-)?sig(?:nature)?`)
	// isHarmless reports a switch, or a token that only pages through a list or makes a call idempotent.
	isHarmless = lazyregexp.Whole(`(?:.*[_-])?(?:no|ask(?:-\w+)?|use|with|lock|enable|disabled?|require|prompt|ch|ht|` +
		`(?:re)?set|change|generate|rotate|skip|has|first|second)[_-]?(?:pass\w*|token)|` +
		`.*(?:client|request|idempotency|next|starting|continuation|page)[_-]?token|.*proxy_pass`)

	// afterName is what stands between a name and its value.
	afterName   = lazyregexp.New(`^(?:\\*["']?\]?[ \t]*[=:][ \t]*|(?:\s|\\\r?\n)+)`)
	startsEntry = lazyregexp.New(`(?:^|^\s*#|[{,-]|\\n)\s*\\*["']?$`)
	endsEntry   = lazyregexp.Whole(`(?s)\s*(?:[,}#"'\\].*)?`)
	// startsSentence reports what follows an option that a message only speaks of.
	startsSentence = lazyregexp.Whole(`(?s)[a-z]{2,8}(?: [a-z]+){3}.*`)
	// isCode reports what a language would evaluate: response.token, db_password, Get-Secret, input().
	isCode = lazyregexp.Whole(`[A-Za-z_.]+|[A-Z][a-z]+-[A-Z]\w+|[\w.]*[(\[{].*|\w+(?:\.\w+){2,}`)
)

// place is how surely a value with a secret's name is the secret.
type place int

const (
	// prose is a message or code, where only the value's looks can tell.
	prose place = iota
	// variable may hold the name under which the secret is stored.
	variable
	// field is what a program takes: an option or a header.
	field
	// setting is a key of a document that a program has parsed.
	setting
)

// Field judges the value of a key in a document that a program on the node reads.
func Field(name string, v text.Text) []Match {
	if name = strings.ToLower(name); !endsLikeSecret(name) {
		return nil
	}
	return judge(name, word{Text: v, quoted: true, literal: true}, setting)
}

// endsLikeSecret spares nearly all names the patterns.
func endsLikeSecret(name string) bool {
	// By itself, "key" is a taint's or a tag's.
	return name != "key" && slices.ContainsFunc(nameEnds, func(end string) bool {
		return len(name) >= len(end) && strings.EqualFold(name[len(name)-len(end):], end)
	})
}

// named finds the values whose names say that they are secrets.
func named(line text.Text) (found []Match) {
	s := line.String()
	for end := 0; end < len(s); end++ {
		start := end
		for isLetterAt(s, end) || end < len(s) && (s[end] == '_' || s[end] == '-' || s[end] == '.') {
			end++
		}
		if !endsLikeSecret(s[start:end]) {
			continue
		}
		before, name, sign := s[max(0, start-40):start], strings.ToLower(s[start:end]), afterName().FindString(s[end:])
		if sign == "" {
			continue
		}
		at, stops := end+len(sign), shellStops
		if strings.Contains(sign, ":") && !strings.Contains(before, "{") {
			stops = ""
		}
		if strings.HasPrefix(s[at:], `["`) {
			at++ // A header may have several values.
		}
		if strings.HasSuffix(name, "authorization") && !strings.ContainsAny(s[at:min(at+1, len(s))], `"'\`) {
			at += len(scheme().FindString(s[at:]))
		}
		w := wordAt(line.From(at), stops)
		if where, ok := placeOf(before, name, sign, w); ok {
			found = append(found, judge(name, w, where)...)
		}
	}
	return found
}

func placeOf(before, name, sign string, w word) (place, bool) {
	isOption, inQuotes := strings.HasPrefix(name, "-"), strings.HasSuffix(before, `"`) || strings.HasSuffix(before, "'")
	switch {
	case strings.HasSuffix(before, "/") && name == "passwd", strings.HasSuffix(before, "${"), strings.HasPrefix(w.String(), "="):
		return prose, false
	case !strings.ContainsAny(sign, "=:"):
		isArgument := isOption || strings.HasPrefix(name, "aws_") && strings.Contains(before, "configure ") ||
			name == "password" && strings.Contains(before, "login ")
		isSentence := isOption && !w.quoted && startsSentence(w.String()+w.rest)
		return field, isArgument && !isSentence && !strings.HasPrefix(w.String(), "-")
	case isOption && strings.HasPrefix(sign, "= "):
		return prose, false // Its value is empty.
	case isOption || strings.HasSuffix(before, "?") || strings.HasSuffix(before, "&"):
		return field, true
	case sign == "=":
		isMountOption := strings.HasSuffix(before, ",") && strings.Contains(before, "user")
		return variable, w.quoted || isMountOption || !strings.ContainsAny(w.String(), "([") && !strings.HasPrefix(w.rest, ",")
	case strings.Contains(sign, "=") && !w.quoted && isCode(w.String()):
		return prose, true
	case strings.Contains(sign, "="):
		return variable, true
	case name == "authorization" || inQuotes && sign[0] == ':' && strings.Contains(name, "-") && endsEntry(w.rest):
		return field, true // a header
	case (sign[0] != ':' || !inQuotes && startsEntry().MatchString(before)) && endsEntry(w.rest):
		return variable, true
	default:
		return prose, true
	}
}

var scheme = lazyregexp.New(`^[A-Za-z][\w-]* +`)

func judge(name string, w word, where place) []Match {
	s := w.String()
	switch {
	case !isLogin(name) && !isPassword(name) && !isToken(name) && !isVague(name):
		return nil
	case isHarmless(name) || isReference(s) && !looksRandom(s[strings.LastIndex(s, "/")+1:]) || strings.HasPrefix(s, "arn:"):
		return nil
	case pointsElsewhere(s) || isSignature(name) && (where != field || strings.HasPrefix(name, "-")):
		return nil
	case isLogin(name):
		return login(name, w, where)
	case !isPassword(name) && !isToken(name):
		if looksRandom(s) && !isName(s) && !isWords(s) && !isReference(s) {
			return w.as("a password or token")
		}
		return nil
	case (where == variable || where == field) && len(s) >= 8 && isWords(s) &&
		(!isPassword(name) || strings.HasPrefix(name, "ssm_")):
		return w.as("") // People choose passwords, but tokens and keys are generated.
	case looksRandom(s) && !isReference(s):
	case where == prose || !isPassword(name) && len(s) < 8:
		return nil
	case where == variable && (isReference(s) || strings.Contains(s, " ") && !isPassword(name) || namesSecret(s)):
		return w.as("")
	}
	if isPassword(name) {
		return w.as("a password")
	}
	return w.as("a token or key")
}

// namesSecret reports words such as db-password.
func namesSecret(s string) bool {
	return isName(s) && (strings.Contains(s, "pass") || strings.Contains(s, "secret") || strings.Contains(s, "token") ||
		strings.Contains(s, "key"))
}

// login judges a header's credentials, or the user and password that Docker's files have in base64.
func login(name string, w word, where place) []Match {
	isHeader := !strings.HasSuffix(name, "auth")
	if isHeader {
		w = w.from(len(scheme().FindString(w.String())))
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(w.String(), "="))
	user, password, isPair := strings.Cut(string(decoded), ":")
	switch {
	case err == nil && isPair && user != "" && utf8.Valid(decoded) && !strings.ContainsFunc(user+password, unicode.IsControl):
		return append(w.as("a login"), word{Text: text.Plain(password), literal: true}.as("")...)
	case looksRandom(w.String()) && !isWords(w.String()) || isHeader && where != prose && w.Len() >= 8 && !isMode(w.String()):
		return w.as("a token or key")
	default:
		return nil
	}
}

// isMode reports kubelet's values for its own key "authorization", and a map that follows that key.
var isMode = lazyregexp.Whole(`AlwaysAllow|\{.*`)
