package shell

import (
	"strings"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
	"github.com/nodeboot/nodeboot/internal/text"
)

const awkTerm = `\$(?:\d{1,4}|NF)\b|"[^"\\\n]*"`

var (
	// In the pattern, awks differ on braces and on most escapes.
	awkProgram = lazyregexp.New(`^\s*(?:/((?:[^/\\{\n]|\\[.*/])+)/|NR *(==|>) *(\d{1,4}))?[ \t]*` +
		`\{\s*print *((?:` + awkTerm + `)(?: *,? *(?:` + awkTerm + `))*)\s*;?\s*\}\s*$`)
	awkItem = lazyregexp.New(awkTerm + `|,`)
)

// awk follows one print of fields and strings, for each line or for those that /pattern/ or NR picks.
func (s *Shell) awk(c *Call) Status {
	o, exact := exactOptions(c.Args, "+ F=")
	separator := strings.Replace(o.ValueOr(" ", "F"), `\t`, "\t", 1)
	plainSeparator := len(separator) == 1 && !strings.ContainsAny(separator, "t\\\n")
	if !exact || !plainSeparator || len(o.Operands) == 0 {
		return s.unmodelled(c)
	}
	program, assigns := o.Operands[0], strings.Contains(strings.Join(o.Words()[1:], ""), "=")
	if !program.Known() || assigns || !s.m.spend(itemCost*program.Len()) {
		return s.unmodelled(c)
	}
	parts := awkProgram().FindStringSubmatch(program.String())
	if parts == nil {
		return s.unmodelled(c)
	}
	filter := s.m.posixRegexp(strings.ReplaceAll(parts[1], `\/`, "/"), dialect{extended: true})
	if filter == nil || len(o.Operands) > 2 || strings.Contains(parts[1], "[") && strings.Contains(parts[1], `\`) {
		return s.unmodelled(c)
	}
	input, status := s.input(c, o.Operands[1:])
	if status.Failed() {
		return Unknown // Awks differ on a directory.
	} else if parts[2] != "" && !input.Known() {
		return s.unknownOf(c, input)
	}
	number := 0
	s.eachLine(c, input, parts[1] == "" && separator == " ", func(l text.Text) (text.Text, bool) {
		number++
		bound := index(parts[3])
		picked := answer(parts[2] == "" || parts[2] == "==" && number == bound || parts[2] == ">" && number > bound)
		if parts[1] != "" {
			picked = filter.finds(l.String())
		}
		if picked != Yes || !s.m.spend(itemCost/2*l.Len()*len(parts[4])) {
			return text.Text{}, picked == No
		}
		return awkPrint(c.At, parts[4], l, separator), !strings.ContainsAny(l.String(), "\r\v\f\x00")
	})
	return status
}

func awkPrint(at text.Origin, items string, l text.Text, separator string) text.Text {
	fields := []text.Text{l}
	if separator == " " {
		fields = append(fields, splitAt(l, " \t")...)
	} else if l.Len() > 0 {
		fields = append(fields, l.Split(separator)...)
	}
	var out text.Builder
	for _, item := range awkItem().FindAllString(items, -1) {
		switch {
		case item == ",":
			out.Add(text.At(at, " "))
		case item[0] == '"':
			out.Add(text.At(at, item[1:len(item)-1]))
		case item == "$NF":
			out.Add(fields[len(fields)-1])
		case index(item[1:]) < len(fields):
			out.Add(fields[index(item[1:])])
		}
	}
	out.Add(text.At(l.Origin().Or(at), "\n"))
	return out.Text()
}
