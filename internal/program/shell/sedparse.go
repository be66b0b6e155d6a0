package shell

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/nodeboot/nodeboot/internal/text"
)

// errUnfollowed is for a program that the real tool may well accept.
var errUnfollowed = errors.New("not followed")

type sedAddress struct {
	line     int
	last     bool
	relative bool // +N
	re       *matcher
}

type sedCommand struct {
	from, to *sedAddress
	negated  bool
	name     byte
	text     text.Text // of a, i, c and r, the label of b and :, or the replacement of s
	end      int       // of {, the index of its }; of b, that of its label

	re           *matcher
	nth          int
	global, show bool

	active bool // within the range
	closed bool // the range has begun, now or before
	until  int
}

type sedParser struct {
	m        *Machine
	source   text.Text
	at       int
	extended bool
	// opening is the script's only expression so far, if it is tried on every line before any other command.
	opening     *matcher
	expressions int
	runs        bool // it has the command or the flag e
	reused      bool // an empty expression stands for it
}

func (p *sedParser) rest() string { return p.source.String()[p.at:] }

func (p *sedParser) skip(set string) { p.at = p.source.Len() - len(strings.TrimLeft(p.rest(), set)) }

func (p *sedParser) take(prefix string) bool {
	ok := strings.HasPrefix(p.rest(), prefix)
	if ok {
		p.at += len(prefix)
	}
	return ok
}

func (p *sedParser) number() (int, bool) {
	from := p.at
	p.skip("0123456789")
	return index(p.source.String()[from:p.at]), p.at > from
}

func (p *sedParser) commands() ([]*sedCommand, error) {
	var commands, open []*sedCommand
	if strings.HasPrefix(p.rest(), "#n") {
		return nil, errUnfollowed
	}
	for p.skip(" \t\n;"); p.rest() != ""; p.skip(" \t\n;") {
		if !p.m.spend(itemCost) {
			return nil, errUnfollowed
		}
		cmd, err := p.command(len(commands) == 0)
		if err != nil {
			return nil, err
		}
		switch cmd.name {
		case '{':
			open = append(open, cmd)
		case '}':
			if len(open) == 0 {
				return nil, errors.New("unexpected }")
			}
			open[len(open)-1].end, open = len(commands), open[:len(open)-1]
		}
		commands = append(commands, cmd)
	}
	if len(open) > 0 {
		return nil, errors.New("unmatched {")
	}
	if p.reused && p.expressions > 1 || !linkLabels(commands) {
		return nil, errUnfollowed
	}
	return commands, nil
}

// linkLabels tells each b where to go, and reports whether all labels are there.
func linkLabels(commands []*sedCommand) bool {
	labels := map[string]int{"": len(commands)}
	for i, cmd := range commands {
		if cmd.name == ':' {
			if _, taken := labels[cmd.text.String()]; taken {
				return false
			}
			labels[cmd.text.String()] = i
		}
	}
	for _, cmd := range commands {
		if at, found := labels[cmd.text.String()]; cmd.name == 'b' && !found {
			return false
		} else if cmd.name == 'b' {
			cmd.end = at
		}
	}
	return true
}

// addresses reads what comes before a command's letter.
func (p *sedParser) addresses(cmd *sedCommand, first bool) (err error) {
	if cmd.from, err = p.address(); err != nil || cmd.from == nil {
		return err
	}
	isZero := *cmd.from == sedAddress{}
	if p.skip(" \t"); p.take(",") {
		if cmd.to, err = p.address(); err == nil && cmd.to == nil {
			err = errUnfollowed
		}
	}
	switch {
	case err != nil:
	case cmd.from.relative, isZero && (cmd.to == nil || cmd.to.re == nil):
		return errUnfollowed
	case first && isZero:
		p.opening = cmd.to.re
	case first:
		p.opening = cmd.from.re
	}
	return err
}

func (p *sedParser) command(first bool) (*sedCommand, error) {
	cmd := &sedCommand{}
	if err := p.addresses(cmd, first); err != nil {
		return nil, err
	}
	p.skip(" \t")
	cmd.negated = p.take("!")
	if p.skip(" \t"); p.rest() == "" {
		return nil, errors.New("missing command")
	}
	cmd.name = p.rest()[0]
	p.at++
	if strings.IndexByte("#:}", cmd.name) >= 0 && (cmd.from != nil || cmd.negated) || cmd.name == 'q' && cmd.to != nil {
		return nil, errUnfollowed
	}
	return cmd, p.operands(cmd)
}

// upTo reads the text before any of some bytes, without the blanks that it starts with.
func (p *sedParser) upTo(ends string) text.Text {
	p.skip(" \t")
	from := p.at
	p.at += lengthBefore(p.rest(), ends)
	return p.source.Slice(from, p.at)
}

func (p *sedParser) operands(cmd *sedCommand) error {
	switch cmd.name {
	case 'a', 'i', 'c':
		return p.appended(cmd)
	case '#', 'r':
		cmd.text = p.upTo("\n")
		if name := cmd.text.String(); cmd.name == 'r' && (name == "" || name == "-" || strings.HasPrefix(name, "/dev/")) {
			return errUnfollowed
		}
	case 'b', ':':
		if cmd.text = p.upTo(";\n"); strings.Trim(cmd.text.String(), nameBytes) != "" {
			return errUnfollowed
		}
	case 's':
		return p.substitution(cmd)
	case '{':
	case 'd', 'p', 'n', 'N', 'q', '}':
		if p.skip(" \t"); p.rest() != "" && strings.IndexByte(";\n}#", p.rest()[0]) < 0 {
			if cmd.name == 'q' || cmd.name == '}' || p.rest()[0] == '\r' {
				return errUnfollowed
			}
			return errors.New("extra characters after command")
		}
	default:
		if p.runs = cmd.name == 'e'; strings.IndexByte("=~!tTDeFgGhHlLMIPQRvwWxyz\r\v\f", cmd.name) >= 0 {
			return errUnfollowed
		}
		return fmt.Errorf("unknown command %q", cmd.name)
	}
	return nil
}

func (p *sedParser) address() (*sedAddress, error) {
	p.skip(" \t")
	a := &sedAddress{relative: p.take("+"), last: p.take("$")}
	var numbered bool
	a.line, numbered = p.number()
	if numbered && a.last || a.relative && !numbered {
		return nil, errUnfollowed
	} else if numbered || a.last {
		return a, nil
	}
	if !p.take(`\`) && !strings.HasPrefix(p.rest(), "/") || p.rest() == "" {
		return nil, nil //nolint:nilnil // an address is optional
	}
	delimiter := p.rest()[0]
	p.at++
	expr, err := p.delimited(delimiter, true, "address regex")
	if err == nil {
		a.re, err = p.regexp(expr.String(), p.take("I"))
	}
	return a, err
}

func (p *sedParser) regexp(expr string, fold bool) (*matcher, error) {
	re := p.opening
	if expr != "" || fold {
		re = p.m.posixRegexp(expr, dialect{extended: p.extended, fold: fold, escapes: true})
		p.expressions++
	}
	if p.reused = p.reused || expr == ""; re == nil || expr == "" && fold {
		return nil, errUnfollowed
	}
	return re, nil
}

// delimited reads up to a delimiter. In an expression it takes the backslash off those that are escaped.
func (p *sedParser) delimited(delimiter byte, isRegexp bool, what string) (text.Text, error) {
	if strings.IndexByte(nameBytes+"\\\n[]", delimiter) >= 0 && delimiter != '_' || delimiter >= utf8.RuneSelf {
		return text.Text{}, errUnfollowed
	}
	var b text.Builder
	str, from := p.source.String(), p.at
	for i := p.at; i >= 0 && i < len(str) && str[i] != '\n'; i++ {
		escapesDelimiter := str[i] == '\\' && i+1 < len(str) && str[i+1] == delimiter
		switch {
		case str[i] == delimiter:
			b.Add(p.source.Slice(from, i))
			p.at = i + 1
			return b.Text(), nil
		case escapesDelimiter && (strings.IndexByte(".*^$&", delimiter) >= 0 ||
			isRegexp && p.extended && strings.IndexByte("|+?(){}", delimiter) >= 0):
			return text.Text{}, errUnfollowed // Versions differ on whether it keeps its meaning.
		case escapesDelimiter && isRegexp:
			b.Add(p.source.Slice(from, i))
			i++
			from = i
		case str[i] == '\\':
			i++
		case str[i] == '[' && isRegexp:
			end := bracketEnd(str, i)
			if end < 0 {
				return text.Text{}, errors.New("unterminated " + what)
			} else if strings.Contains(str[i:end], "\n") {
				return text.Text{}, errUnfollowed
			}
			i = end
		}
	}
	return text.Text{}, errors.New("unterminated " + what)
}

func (p *sedParser) substitution(cmd *sedCommand) error {
	if p.rest() == "" {
		return errors.New("unterminated s command")
	}
	delimiter := p.rest()[0]
	p.at++
	expr, err := p.delimited(delimiter, true, "s command")
	if err == nil {
		cmd.text, err = p.delimited(delimiter, false, "s command")
	}
	if err != nil {
		return err
	}
	fold, err := p.flags(cmd, delimiter)
	if err == nil {
		cmd.re, err = p.regexp(expr.String(), fold)
	}
	if err != nil {
		return err
	}
	for _, escaped := range escapedBytes(cmd.text.String()) {
		isGroup := escaped >= '1' && escaped <= '9'
		if strings.IndexByte(rareEscapes+"ULulE", escaped) >= 0 ||
			isGroup && (int(escaped-'0') > cmd.re.re.NumSubexp() || cmd.re.shape().ambiguous) {
			return errUnfollowed
		}
	}
	return nil
}

func (p *sedParser) flags(cmd *sedCommand, delimiter byte) (fold bool, err error) {
	for p.skip(" \t"); p.rest() != "" && strings.IndexByte(";\n}#", p.rest()[0]) < 0; p.skip(" \t") {
		repeated := false
		switch n, numbered := p.number(); {
		case numbered:
			repeated, cmd.nth = n == 0 || cmd.nth > 0, n
		case p.take("g"):
			repeated, cmd.global = cmd.global, true
		case p.take("p"):
			repeated, cmd.show = cmd.show, true
		case p.take("i") || p.take("I"):
			fold = true
		case p.take("e"):
			p.runs, err = true, errUnfollowed
		case p.take("m") || p.take("M") || p.take("\r"):
			err = errUnfollowed
		case p.take("w"):
			return false, errUnfollowed
		default:
			return false, fmt.Errorf("unknown option to s: an unescaped %c ends the replacement early", delimiter)
		}
		if repeated {
			err = errUnfollowed
		}
	}
	return fold, err
}

// rareEscapes are those for control characters and codes that are not followed.
const rareEscapes = "afvdoxc"

// escapedBytes lists what follows each backslash.
func escapedBytes(s string) (all []byte) {
	for i := 0; i+1 < len(s); i++ {
		if s[i] == '\\' {
			i++
			all = append(all, s[i])
		}
	}
	return all
}

// appended reads the text of a, i or c, in the classic form or as GNU's one-liner.
func (p *sedParser) appended(cmd *sedCommand) error {
	if p.skip(" \t"); p.rest() == "" {
		return errors.New(`expected \ after a, c or i`)
	}
	if !p.take("\\\n") {
		p.take(`\`)
	}
	start := p.at
	var b text.Builder
	str, from := p.source.String(), p.at
	for ; p.at < len(str) && str[p.at] != '\n'; p.at++ {
		if str[p.at] == '\\' {
			b.Add(p.source.Slice(from, p.at), sedEscape(p.source, p.at))
			p.at = min(p.at+1, len(str)-1)
			from = p.at + 1
		}
	}
	b.Add(p.source.Slice(from, p.at))
	cmd.text = b.Text()
	written := str[start:p.at]
	escaped := escapedBytes(written + hidden)
	if written == "" || bytes.ContainsAny(escaped, rareEscapes+hidden) {
		return errUnfollowed
	}
	return nil
}

// sedEscape is what the backslash at an offset and the byte after it stand for.
func sedEscape(t text.Text, at int) text.Text {
	escaped := t.Slice(at+1, min(at+2, t.Len()))
	if k := strings.Index("ntr", escaped.String()); k >= 0 && escaped.Len() > 0 {
		return text.At(t.OriginAt(at), "\n\t\r"[k:k+1])
	}
	return escaped
}
