package shell

import (
	"compress/gzip"
	"encoding/base64"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

// eachLine prints what change makes of each known line of the input. For a tool that only cuts at spaces, a line
// will do whose holes are answers of the metadata service, which hold no space.
func (s *Shell) eachLine(c *Call, input text.Text, atSpaces bool, change func(text.Text) (text.Text, bool)) {
	for _, l := range s.lines(input) {
		if l.Known() || atSpaces && text.OnlyMetadata(l.String()) {
			if changed, ok := change(chomp(l)); ok {
				c.Print(changed)
				continue
			}
		}
		s.unknownOf(c, l)
	}
}

var base64Text = lazyregexp.Whole(`[A-Za-z0-9+/=\n]*`)

func (s *Shell) base64(c *Call) Status {
	o, exact := exactOptions(c.Args, "d,decode w,wrap= i,ignore-garbage")
	width, ok := natural(o.ValueOr("76", "w"))
	if !exact || !ok || len(o.Operands) > 1 {
		return s.unmodelled(c)
	}
	input, status := s.input(c, o.Operands)
	if !input.Known() {
		return s.unknownOf(c, input)
	}
	if !o.Has("d") {
		if c.Print(input.Base64(width)); width > 0 && input.Len() > 0 {
			c.Print(text.At(c.At, "\n"))
		}
		return status
	}
	clean := base64Text(input.String())
	if decoded, err := base64.StdEncoding.Strict().DecodeString(input.String()); err == nil && clean {
		c.Print(input.Decoded("base64", string(decoded)))
		return status
	}
	// It prints what it has decoded so far, and versions differ on missing padding.
	if s.unknownOf(c, input); clean || o.Has("i") {
		return Unknown
	}
	return s.toolFailed(c, "its input is not base64", Failure)
}

func (s *Shell) gunzip(c *Call) Status {
	o, exact := exactOptions(c.Args, "d,decompress,uncompress c,stdout,to-stdout k,keep f,force q,quiet")
	prints := len(o.Operands) == 0 || c.Name == "zcat" || o.Has("c")
	packs := c.Name == "gzip" && !o.Has("d")
	if packs && prints {
		input, _ := s.input(c, o.Operands)
		return s.unknownOf(c, input)
	}
	name := s.abs(append(o.Words(), "")[0])
	plainName, suffixed := strings.CutSuffix(name, ".gz")
	passesPlainText := prints && o.Has("f")
	mayRefuse := !prints && (!suffixed || !o.Has("f") && s.m.FS.Stat(plainName).Written())
	if !exact || packs || len(o.Operands) > 1 || passesPlainText || mayRefuse {
		for _, file := range o.Words() {
			s.mayHarm(c, s.abs(strings.TrimSuffix(file, ".gz")), rewrites)
			s.mayHarm(c, s.abs(file+".gz"), rewrites)
		}
		return s.unmodelled(c)
	}
	input, status := s.input(c, o.Operands)
	if status.Failed() {
		return status
	}
	content, unpacked := s.unpack(c, input)
	switch {
	case unpacked.Failed():
	case prints:
		c.Print(content)
	default:
		if !o.Has("k") {
			s.remove(name, c.At)
		}
		s.m.FS.detach(plainName)
		s.m.FS.Write(plainName, content, c.At)
	}
	return worse(status, unpacked)
}

func (s *Shell) unpack(c *Call, input text.Text) (text.Text, Status) {
	unknown := line(derived(input.TrimSpace(), c.Name, c.At))
	if !input.Known() {
		return unknown, Assumed
	}
	r, err := gzip.NewReader(strings.NewReader(input.String()))
	if err != nil {
		return text.Text{}, s.toolFailed(c, "its input is not gzip", Failure)
	}
	plain, err := io.ReadAll(io.LimitReader(r, maxText+1))
	if content := input.Decoded("gzip", string(plain)); s.m.spendOn(content) && err == nil {
		return content, Success
	}
	return unknown, Unknown
}

// paste follows only the joining of one input's lines.
func (s *Shell) paste(c *Call) Status {
	o, exact := exactOptions(c.Args, "s,serial d,delimiters=")
	delimiter := o.ValueOr("\t", "d")
	if !exact || !o.Has("s") || len(delimiter) != 1 || delimiter == `\` || len(o.Operands) > 1 {
		return s.unmodelled(c)
	}
	input, status := s.input(c, o.Operands)
	if !input.Known() {
		return s.unknownOf(c, input)
	}
	if !status.Failed() {
		c.Print(line(text.Join(pluck(s.lines(input), chomp), delimiter)))
	}
	return status
}

func (s *Shell) cut(c *Call) Status {
	o, exact := exactOptions(c.Args, "d,delimiter= f,fields= c,characters,b,bytes= s,only-delimited")
	lists, byField, delimiter := o.Values("f", "c"), o.Has("f"), o.ValueOr("\t", "d")
	if !exact || len(lists) != 1 || len(delimiter) != 1 || delimiter == "\n" || !byField && o.Has("d", "s") {
		return s.unmodelled(c)
	}
	wanted, ok := parseRanges(lists[0])
	if !ok {
		return s.unmodelled(c)
	}
	input, status := s.inputLines(c, o.Operands)
	s.eachLine(c, input, byField && delimiter == " ", func(l text.Text) (text.Text, bool) {
		var parts []text.Text
		switch {
		case !s.m.spend(l.Len() * (itemCost/2 + len(wanted))), !byField && !isASCII(l.String()): // by the locale
			return l, false
		case !byField:
			for i := range l.Len() {
				parts = append(parts, l.Slice(i, i+1))
			}
			return line(text.Concat(wanted.pick(parts)...)), true
		case strings.Contains(l.String(), delimiter):
			return line(text.Join(wanted.pick(l.Split(delimiter)), delimiter)), true
		case o.Has("s"):
			return text.Text{}, true
		}
		return line(l), true
	})
	return status
}

// ranges is a list such as 1,3-5,7-.
type ranges [][2]int

func parseRanges(list string) (all ranges, ok bool) {
	for span := range strings.SplitSeq(list, ",") {
		first, last, isRange := strings.Cut(span, "-")
		switch {
		case !isRange:
			last = first
		case first == "":
			first = "1"
		case last == "":
			last = strconv.Itoa(maxText)
		}
		from, okFrom := natural(first)
		to, okTo := natural(last)
		if !okFrom || !okTo || from == 0 || to < from {
			return nil, false
		}
		all = append(all, [2]int{from, to})
	}
	return all, true
}

func (r ranges) pick(parts []text.Text) (kept []text.Text) {
	for i, part := range parts {
		if slices.ContainsFunc(r, func(span [2]int) bool { return span[0] <= i+1 && i+1 <= span[1] }) {
			kept = append(kept, part)
		}
	}
	return kept
}

func (s *Shell) headTail(c *Call) Status {
	args := c.Args
	if (len(args) == 1 || len(args) == 2 && !strings.HasPrefix(args[1].String(), "-")) && strings.HasPrefix(args[0].String(), "-") {
		if _, ok := natural(args[0].String()[1:]); ok { // head -5
			args = slices.Concat(PlainArgs([]string{"-n", args[0].String()[1:]}), args[1:])
		}
	}
	o, exact := exactOptions(args, "n,lines= c,bytes= q,quiet,silent")
	count := o.ValueOr("10", "n", "c")
	digits := strings.TrimLeft(count, "+-")
	n, ok := natural(digits)
	oneCount := ok && len(count) <= len(digits)+1 && (!o.Has("n") || !o.Has("c"))
	oneInput := len(o.Operands) == 0 || len(o.Operands) == 1 && !strings.HasPrefix(o.Operands[0].String(), "+") // as in tail +2
	if !exact || !oneCount || !oneInput {
		return s.unmodelled(c)
	}
	input, status := s.input(c, o.Operands)
	if len(o.Operands) == 0 && c.Name == "head" {
		s.readSome(c, input)
	}
	if !input.Known() {
		return s.unknownOf(c, input)
	}
	lines := s.lines(input)
	size := len(lines)
	if o.Has("c") {
		size = input.Len()
	}
	from, to := 0, size
	switch {
	case c.Name == "head" && count[0] == '-':
		to = max(0, size-n)
	case c.Name == "head":
		to = min(n, size)
	case count[0] == '+':
		from = max(0, min(n-1, size))
	default:
		from = max(0, size-n)
	}
	if o.Has("c") {
		c.Print(input.Slice(from, to))
	} else {
		c.Print(text.Concat(lines[from:to]...))
	}
	return status
}

// wc follows one count of the standard input, which is printed without padding.
func (s *Shell) wc(c *Call) Status {
	o, exact := exactOptions(c.Args, "l,lines c,bytes")
	if !exact || len(o.Given) != 1 || len(o.Operands) > 0 {
		return s.unmodelled(c)
	}
	input := s.readAll()
	switch {
	case !input.Known():
		return s.unknownOf(c, input)
	case o.Has("l"):
		c.Print(line(itoa(c.At, strings.Count(input.String(), "\n"))))
	default:
		c.Print(line(itoa(c.At, input.Len())))
	}
	return Success
}

var envReference = lazyregexp.New(`\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}`)

func (s *Shell) envsubst(c *Call) Status {
	o, exact := exactOptions(c.Args, "")
	list := strings.Join(o.Words(), "")
	if !exact || len(o.Operands) > 1 || text.HasHole(list) {
		return s.unmodelled(c)
	}
	input, env := s.readAll(), s.env()
	if opaque(input) {
		return s.unknownOf(c, input)
	}
	find := func(str string) [][]int { return envReference().FindAllStringSubmatchIndex(str, maxFields) }
	nameOf := func(str string, match []int) string { return strings.Trim(str[match[0]:match[1]], "${}") }
	listed := map[string]bool{}
	for _, match := range find(list) {
		listed[nameOf(list, match)] = true
	}
	if !s.m.spend(itemCost * strings.Count(input.String(), "$")) {
		return Unknown
	}
	masked := mask(input.String())
	result, _ := s.m.splice(input, masked, find(masked), func(out *output, match []int) {
		name, at := nameOf(masked, match), input.OriginAt(match[0])
		value, ok := env[name]
		if s.lookup(name); len(o.Operands) > 0 && !listed[name] {
			value = input.Slice(match[0], match[1])
		} else if _, ambient := s.ambient(name, at); !ok && ambient {
			value = text.Hole(at, "$"+name) // Of the shell's own variables, only some are exported.
		}
		out.add(value)
	})
	c.Print(result)
	return Success
}

func (s *Shell) seq(c *Call) Status {
	var numbers []int
	for _, word := range c.Strings() {
		n, ok := natural(strings.TrimPrefix(word, "-"))
		if text.HasHole(word) {
			return s.unknownCommand(c)
		} else if !ok || word[0] == '-' && n == 0 {
			return s.unmodelled(c)
		}
		numbers = append(numbers, index(word))
	}
	if len(numbers) == 0 || len(numbers) > 3 || len(numbers) == 3 && numbers[1] == 0 {
		return s.unmodelled(c)
	}
	first, step, last := 1, 1, numbers[len(numbers)-1]
	if len(numbers) > 1 {
		first = numbers[0]
	}
	if len(numbers) > 2 {
		step = numbers[1]
	}
	if (last-first)/step >= maxSequence {
		c.Print(line(c.Hole()))
		return Success
	}
	numbers = s.count(first, step, last)
	c.Print(text.At(c.At, strings.Join(pluck(numbers, func(n int) string { return strconv.Itoa(n) + "\n" }), "")))
	return Success
}
