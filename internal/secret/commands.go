package secret

import (
	"regexp"
	"strings"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

// option is where one command takes a password under no name that says so.
type option struct {
	hints []string
	// before matches all up to the word.
	before func() *regexp.Regexp
	// withUser is set where the word is USER:PASSWORD.
	withUser bool
	// random is set where the same words may be those of a message, such as "vault login failed".
	random bool
	// after, if set, has to match what follows the word.
	after func(string) bool
}

// arguments are any that come before the option, in the same command.
const arguments = `(?:\s(?:[^|;&'"]|'[^']*'|"[^"]*")*?)?\s`

func takes(commands, names string) func() *regexp.Regexp {
	return lazyregexp.New(`\b(?:` + commands + `)` + arguments + `(?:` + names + `)(?:=|(?:\s|\\\r?\n)*)`)
}

// readsPassword are the commands that take one on standard input.
const readsPassword = `kinit|(?:realm|adcli) join|cryptsetup +luks(?:Format|Open)`

var printed = lazyregexp.New(`\b(?:echo(?: +-n)?|printf(?: +['"]?%s\S*)?) +`)

var options = []option{
	{hints: []string{"curl"}, before: takes(`curl`, `-[a-zA-Z]*?u|--user\b`), withUser: true},
	{hints: []string{"curl"}, before: takes(`curl`, `-U|--proxy-user`), withUser: true},
	{hints: []string{"pull", "push", "fetch"}, before: takes(`ctr|crictl`, `-u|--user\b`), withUser: true},
	{hints: []string{"creds"}, before: lazyregexp.New(`\s--(?:\w+-)?creds[=\s]+`), withUser: true},
	{hints: []string{"login"}, before: takes(`(?:docker|nerdctl|podman|buildah|skopeo|registry|oras|crane auth|az) login`, `-p`)},
	{hints: []string{"sshpass"}, before: lazyregexp.New(`\bsshpass\s+-p\s*`)},
	{hints: []string{"mysql", "mariadb"}, before: lazyregexp.New(`\b(?:mysql\w*|mariadb)` + arguments + `-p`)},
	{hints: []string{"redis-cli"}, before: takes(`redis-cli`, `-a`)},
	{hints: []string{"ldap"}, before: takes(`ldap(?:search|add|modify|whoami)`, `-w`)},
	{hints: []string{"pass:"}, before: lazyregexp.New(`\s-pass\w*\s+pass:`)},
	{hints: []string{"-asplaintext"}, before: lazyregexp.New(`(?i)ConvertTo-SecureString(?:\s+-(?:AsPlainText|Force|String))*\s+`)},
	{hints: []string{"net user"}, before: lazyregexp.New(`(?i)\bnet user\s+\S+\s+`)},
	{hints: []string{"net use "}, before: lazyregexp.New(`(?i)\bnet use\s+(?:\S+\s+)?"?\\\\\S+\s+(?:/\S+\s+)*`)},
	{hints: []string{"cmdkey"}, before: lazyregexp.New(`(?i)\bcmdkey\b.*\s/pass:`)},
	{hints: []string{"networkcredential"}, before: lazyregexp.New(`(?i)NetworkCredential(?:\]::new)?\([^,()]+,\s*`)},
	{hints: []string{"htpasswd"}, before: lazyregexp.New(`\bhtpasswd +-[cBm]*b[cBm]* +(?:-[cBm] +)*[^\s-]\S* +\S+ +`)},
	{hints: []string{"useradd", "usermod"}, before: takes(`useradd|usermod`, `-p`), random: true},
	{hints: []string{"login", "attach"}, before: lazyregexp.New(`\b(?:vault login|(?:pro|ua) attach) +`), random: true},
	{hints: []string{"<<<"}, before: lazyregexp.New(`\b(?:` + readsPassword + `)[^|;&]*<<<\s*`)},
	{
		hints: []string{"kinit", "join", "luks"}, before: printed,
		after: lazyregexp.Whole(`(?s)\s*\|\s*(?:sudo +)?(?:\S*/)?(?:` + readsPassword + `).*`),
	},
	{
		hints: []string{"chpasswd"}, before: lazyregexp.New(`\becho +`), withUser: true,
		// With -e it is a hash, or the mark of a locked account.
		after: lazyregexp.Whole(`(?s)\s*\|.*chpasswd(?:$|[^ ].*| +(?:$|[^ -].*|-[^e-].*))`),
	},
	{
		hints: []string{"-stdin"}, before: printed,
		after: lazyregexp.Whole(`(?s)\s*\|[^|;&]*(?:--password-stdin|passwd\s[^|;&]*-stdin).*`),
	},
	{hints: []string{"-stdin"}, before: lazyregexp.New(`--password-stdin[^|;&]*<<<\s*`)},
}

// isOperand reports a word that is no value: the next option, or the start of an expression.
var isOperand = lazyregexp.Whole(`[-(%*].*|/[a-z]+(?::.*)?`)

func (o option) in(line text.Text) (found []Match) {
	for _, at := range o.before().FindAllStringIndex(line.String(), -1) {
		w := wordAt(line.From(at[1]), shellStops)
		colon := strings.Index(w.String(), ":")
		switch {
		case o.after != nil && !o.after(w.rest), !w.quoted && isOperand(w.String()), o.withUser && colon < 0:
		case o.random && (!looksRandom(w.String()) || isAddress(w.String())):
		case o.withUser:
			found = append(found, w.from(colon+1).as("a password")...)
		default:
			found = append(found, w.as("a password")...)
		}
	}
	return found
}

var assignment = lazyregexp.New(`^[\w.-]+=`)

// InCommand finds the secrets among a command's words, as the shell has expanded them.
func InCommand(words []text.Text) []Match {
	quoted := make([]text.Text, len(words))
	for i, w := range words {
		quoted[i] = w
		if w.Len() == 0 || strings.ContainsAny(w.String(), " $&|;,<>\\\"") && !strings.Contains(w.String(), "'") {
			name := len(assignment().FindString(w.String()))
			quoted[i] = text.Concat(w.Slice(0, name), text.Plain("'"), w.From(name), text.Plain("'"))
		}
	}
	return patterns{forms, options, true}.inLine(withoutCertificates(text.Join(quoted, " ")))
}
