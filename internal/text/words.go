package text

import (
	"iter"
	"slices"
	"sort"
	"strings"
)

// Rows yields the words of each line of a data file but its comments. The next row overwrites the slice.
func Rows(file string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		var row []string
		for line := range strings.Lines(file) {
			if row = slices.AppendSeq(row[:0], strings.FieldsSeq(line)); len(row) > 0 && row[0][0] != '#' && !yield(row) {
				return
			}
		}
	}
}

// Row gives the words of the line that starts with a key, or nil. It searches the text itself, which spares a run the
// time to load a table that it asks little of. The rows must be sorted, with comments only above them.
func Row(file, key string) []string {
	lineAt := func(i int) string {
		line, _, _ := strings.Cut(file[strings.LastIndexByte(file[:i], '\n')+1:], "\n")
		return line
	}
	i, found := sort.Find(len(file), func(i int) int {
		first, _, _ := strings.Cut(lineAt(i), " ")
		return strings.Compare(key, first)
	})
	if !found || strings.HasPrefix(key, "#") {
		return nil
	}
	return strings.Fields(lineAt(i))
}

// OneOf reports whether word is in a list separated by spaces.
func OneOf(word, list string) bool {
	if !strings.Contains(list, word) {
		return false
	}
	for choice := range strings.FieldsSeq(list) {
		if choice == word {
			return true
		}
	}
	return false
}

// Mentions reports whether s contains any of some words. It is for whole files: strings.Contains stops at each
// first letter, so each word is sought from its rarest.
//
//go:noinline
func Mentions(s string, words ...string) bool {
	for _, word := range words {
		rarest := 0
		for i := range len(word) {
			if frequency[word[i]] < frequency[word[rarest]] {
				rarest = i
			}
		}
		for at := rarest; at <= len(s); at++ {
			i := strings.Index(s[at:], word[rarest:])
			if i < 0 {
				break
			}
			if at += i; s[at-rarest:at] == word[:rarest] {
				return true
			}
		}
	}
	return false
}

// frequency ranks the bytes that are common in configuration and source code.
var frequency = func() (ranks [256]uint8) {
	for i, c := range `kwvyb_/fhg.":-umpdclrsnioate ` {
		ranks[c] = uint8(i + 1)
	}
	return ranks
}()
