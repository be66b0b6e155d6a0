package shell

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

// echoOptions takes the options off the words of echo.
func (s *Shell) echoOptions(c *Call) (words []text.Text, end string, decode Answer) {
	words, end, decode = Texts(pluck(c.Args, Arg.unmatched)), "\n", No
	if c.builtin {
		decode = s.option(xpgEcho)
	}
	switch {
	case c.builtin && s.option(dash) == Yes:
		if len(words) > 0 && words[0].String() == "-n" {
			return words[1:], "", Yes
		}
		return words, end, Yes
	case decode != No && s.option(posix) != No:
		return words, end, Maybe
	}
	for len(words) > 0 && words[0].Len() > 1 && words[0].String()[0] == '-' && strings.Trim(words[0].String()[1:], "neE") == "" {
		for _, flag := range words[0].String()[1:] {
			if flag == 'n' {
				end = ""
			} else {
				decode = answer(flag == 'e')
			}
		}
		words = words[1:]
	}
	return words, end, decode
}

func (s *Shell) echo(c *Call) Status {
	words, end, decode := s.echoOptions(c)
	var b text.Builder
	for i, word := range words {
		if i > 0 {
			b.Add(text.At(word.OriginAt(0), " "))
		}
		b.Add(word)
	}
	out := b.Text()
	escaped := strings.Contains(out.String(), `\`)
	switch {
	case decode == Maybe && (escaped || len(c.Args) > 0 && strings.HasPrefix(c.Args[0].String(), "-")),
		!c.builtin && (decode == Yes && escaped || text.OneOf(out.String(), "--help --version")):
		out = c.derived(out)
	case decode == Yes:
		var stop bool
		style := echoEscapes
		if s.option(dash) == Yes {
			style = dashEscapes
		}
		if out, stop = escapes(out, style); stop {
			end = ""
		}
	}
	c.Print(text.Concat(out, text.At(c.At, end)))
	return s.printed()
}

// printed is the status of a builtin that has only printed.
func (s *Shell) printed() Status { return answer(!s.fds[1].closed).status() }

// printer is one run of printf.
type printer struct {
	output
	at      text.Origin
	args    []Arg
	status  Status
	stopped bool
	builtin bool // of bash
}

func (s *Shell) printf(c *Call) Status {
	o := c.leadingOptions("v", "")
	p := printer{output: output{m: s.m}, at: c.At, builtin: c.builtin && s.option(dash) == No}
	name, assigns := o.Value("v")
	switch {
	case !p.builtin && len(o.Given) > 0:
		return s.unknownCommand(c)
	case len(o.Operands) == 0 || !o.Only("v"):
		return misuse
	}
	format := o.Operands[0].Text
	p.args = pluck(o.Operands[1:], Arg.unmatched)
	for left := -1; left != len(p.args) && !p.stopped && s.m.spendOn(format); { // It is used again while it takes arguments.
		if left >= 0 && p.args[0].many() && !listFormat(format.String()) { // There may be no further argument.
			p.giveUp(format)
			break
		}
		left = len(p.args)
		if p.format(format); len(p.args) == 0 {
			break
		}
	}
	if !format.Known() && len(o.Operands) > 1 || o.Operands[0].many() {
		p.output = output{m: s.m}
		p.add(c.Hole())
	}
	if !assigns {
		c.Print(p.text())
		return cmp.Or(s.printed(), p.status)
	}
	if value, _, _ := p.text().Cut(hidden); !s.setNamed(name, value) {
		return s.fails()
	}
	return p.status
}

var conversion = lazyregexp.New(`^%([-+ #0]*)(\*|[0-9]*)(\.\*|\.[0-9]*)?(.?)`)

func (p *printer) format(format text.Text) {
	str := format.String()
	for at := 0; at < len(str) && p.m.spent == "" && !p.stopped; {
		n := lengthBefore(str[at:], "%")
		plain, _ := escapes(format.Slice(at, at+n), ansiEscapes)
		if !p.builtin && otherEscapes().MatchString(str[at:at+n]) {
			p.giveUp(format)
			return
		}
		p.add(plain)
		if at += n; at == len(str) {
			return
		}
		parts := conversion().FindStringSubmatch(str[at:])
		switch verb := parts[4]; {
		case parts[0] == "%%":
			p.add(format.Slice(at, at+1))
		case !strings.ContainsAny(verb, "sbqcdiuxXofeEgG"):
			p.giveUp(format)
		case len(p.args) > 0 && p.args[0].many() && !listFormat(str) && (parts[0] != "%s" || !p.takesRest(str, at)):
			p.giveUp(format) // Nothing says which conversion gets which argument.
		default:
			p.convert(parts[1], p.amount(parts[2]), p.amount(parts[3]), verb[0])
		}
		at += len(parts[0])
	}
}

var (
	// listFormat prints each argument, and a separator.
	listFormat = lazyregexp.Whole(`%s(?:[ ,\n]|\\n)?|[ ,]%s`)
	// otherEscapes are those that the program printf, or dash's, may read otherwise.
	otherEscapes = lazyregexp.New(`\\[^\\abfnrtv0-7]`)
)

// takesRest reports whether the hole of the next argument, at an offset of the format, covers any further rounds too.
func (p *printer) takesRest(format string, at int) bool {
	converts := func(part string) bool { return strings.Contains(strings.ReplaceAll(part, "%%", ""), "%") }
	return len(p.args) == 1 && !converts(format[at+1:]) &&
		(!converts(format[:at]) || strings.HasSuffix(mask(p.args[0].String()), hidden))
}

// giveUp leaves the rest of the output unknown.
func (p *printer) giveUp(format text.Text) {
	p.add(p.m.fresh(text.Hole(p.at, "printf "+format.String())))
	p.status, p.stopped = Unknown, true
}

func (p *printer) next() text.Text {
	if len(p.args) == 0 {
		return text.At(p.at, "")
	}
	arg := p.args[0]
	p.args = p.args[1:]
	return arg.Text
}

// amount fills in a width or a precision of *.
func (p *printer) amount(spec string) string {
	if start, starred := strings.CutSuffix(spec, "*"); starred {
		if given := p.next().String(); strconv.Itoa(index(given)) == given && (start == "" || index(given) >= 0) && given != "0" {
			return start + given
		}
	}
	return spec
}

func (p *printer) convert(flags, width, precision string, verb byte) {
	const mostDigits = 3 // so that padding stays small
	arg, spec := p.next(), "%"+flags+width+precision
	if verb == 'b' {
		arg, p.stopped = escapes(arg, argumentEscapes)
	}
	if spec == "%" && (verb == 's' || verb == 'b') {
		p.add(arg)
		return
	}
	str, fits := arg.String(), len(width) <= mostDigits && len(precision) <= mostDigits && !strings.Contains(spec, "*")
	out, exact := "", false
	if fits && isPlain(str) && (p.builtin || verb != 'q') {
		out, exact = formatted(spec, flags, verb, str)
	}
	switch {
	case exact && out == str:
		p.add(arg)
	case exact:
		p.add(text.At(arg.Origin(), out))
	case spec == "%" && verb == 'd' && text.IsHole(str):
		p.add(alike(arg, "number"))
		p.status = Unknown
	default:
		p.add(derived(arg, "printf "+spec+string(verb), arg.Origin()))
		p.status = Unknown
	}
}

var (
	wholeNumber   = lazyregexp.Whole(`[-+]?(?:[0-9]+|0[xX][0-9a-fA-F]+)`)
	decimalNumber = lazyregexp.Whole(`-?[0-9]{1,9}(?:\.[0-9]{0,9})?`)
)

// formatted follows the conversions in which Go and C agree.
func formatted(spec, flags string, verb byte, arg string) (string, bool) {
	aligned := strings.Trim(flags, "-") == ""
	switch verb {
	case 's', 'b':
		return fmt.Sprintf(spec+"s", arg), aligned
	case 'c':
		return arg[:min(1, len(arg))], spec == "%" && arg != ""
	case 'q':
		return backslashed(arg), spec == "%" && isPrintable(arg) && !strings.ContainsAny(arg, "~#")
	case 'd', 'i', 'u', 'x', 'X', 'o':
		arg = cmp.Or(arg, "0")
		n, err := strconv.ParseInt(arg, 0, 64)
		signed := verb == 'd' || verb == 'i'
		if signed || verb == 'u' {
			verb = 'd'
		}
		return fmt.Sprintf(spec+string(verb), n), err == nil && wholeNumber(arg) && !strings.Contains(flags, "#") &&
			!strings.Contains(spec, ".") && (signed || n >= 0 && !strings.ContainsAny(flags, "+ "))
	case 'f': // Bash has more bits, which shows where a number is close to halfway.
		f, _ := strconv.ParseFloat(arg, 64)
		out := fmt.Sprintf(spec+"f", f)
		const near = 1e-14
		return out, decimalNumber(arg) && !strings.Contains(flags, "#") &&
			out == fmt.Sprintf(spec+"f", f*(1+near)) && out == fmt.Sprintf(spec+"f", f*(1-near))
	}
	return "", false
}

// backslashed is %q for printable text.
func backslashed(s string) string {
	var b strings.Builder
	for _, c := range []byte(s) {
		if strings.IndexByte(" !\"$&'()*,;<>?[\\]^`{|}", c) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	return cmp.Or(b.String(), "''")
}
