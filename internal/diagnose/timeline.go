package diagnose

import (
	"cmp"
	"errors"
	"slices"

	"github.com/nodeboot/nodeboot/internal/lazyregexp"
)

// maxSightings bounds the memory. One node's bundle has a few hundred.
const maxSightings = 20_000

var errTooMany = errors.New("it holds more logs than one node can have")

// timeline is what the logs show. Of each kind of line in each part it keeps the first, the last and their number.
type timeline struct {
	parts []*part
	// past is the newest part that a reboot has ended.
	past *part
	kept int
	// lastBoot is the latest time at which a boot is known to have begun.
	lastBoot  moment
	instances []string
}

// part is the lines of one boot, in one file or in the output of one pasted command.
type part struct {
	file string
	// sightings are by the signature's place in the table.
	sightings map[int]*sighting
	latest    moment
	// firstLines has the time of each line that comes once in a boot. isRebooted is set until the boot's time is known.
	firstLines map[int]moment
	isRebooted bool
}

// sighting is the lines of one signature in one part.
type sighting struct {
	*signature
	part        *part
	first, last quote
	count       int
	// before is what the script wrote before the first.
	before []Evidence
}

// clockSlack is how far the times of lines may run backwards in a log that is in order.
const clockSlack = 2

// compare orders two lines by time, or else by their places in one part. It gives 0 where neither tells.
func compare(a, b *quote, samePart bool) int {
	seconds := a.at.since(b.at)
	if samePart && max(seconds, -seconds) <= clockSlack {
		return cmp.Compare(a.line, b.line)
	}
	return seconds
}

func (s *scanner) current() *part {
	if s.part == nil {
		s.part = &part{file: s.file, sightings: map[int]*sighting{}, firstLines: map[int]moment{}}
	}
	return s.part
}

// reboot ends the part. Of it and the one before, the newer stays, since journalctl -r prints that one first.
func (s *scanner) reboot() {
	older, newer := s.before, s.current()
	if older != nil && newer.latest.since(older.latest) < 0 {
		older, newer = newer, older
	}
	if older != nil {
		s.timeline.kept -= len(older.sightings)
		if len(older.sightings) > 0 {
			s.timeline.past = older
		}
	}
	s.before, s.part = newer, nil
	s.current().isRebooted = true
	s.output = [2]quote{}
}

// endStretch keeps the last boot of what has been read.
func (s *scanner) endStretch() {
	if s.part == nil {
		return
	}
	if s.reboot(); len(s.before.sightings) > 0 {
		s.timeline.parts = append(s.timeline.parts, s.before)
	}
	s.part, s.before, s.bootID = nil, nil, ""
}

// bootGap is less than any reboot takes, and more than lies between two copies of one line.
const bootGap = 5

// followBoots starts a new part where the entry shows a reboot.
func (s *scanner) followBoots() {
	text := s.entry.text
	if s.found.any(s.bootMarks) && hasShape(text, "-- ") {
		s.reboot()
		return
	}
	for i, id := range s.firstLines {
		if !s.found.has[id] {
			continue
		}
		at := momentOf(text)
		if earlier, seen := s.current().firstLines[id]; seen && (at == 0 || earlier == 0 || at.since(earlier) > bootGap) {
			s.reboot()
			s.part.isRebooted = false // Only the kernel's line is the first of all.
		}
		s.current().firstLines[id] = at
		s.part.isRebooted = s.part.isRebooted || i == 0 && at != 0
	}
	if s.part == nil || !s.part.isRebooted {
		return
	}
	if at := momentOf(text); at != 0 {
		s.part.isRebooted, s.part.latest = false, at
		isForwards := s.before == nil || at.since(s.before.latest) >= 0
		if t := s.timeline; isForwards && (t.lastBoot == 0 || at.since(t.lastBoot) > 0) {
			t.lastBoot = at
		}
	}
}

// match records the signatures that the entry has.
func (s *scanner) match() {
	e := &s.entry
	s.followBoots()
	isOutput := !s.found.any(s.notOutput)
	s.places = s.matching(e.text, &s.found, s.places[:0])
	whole := quote{text: e.text, line: e.line}
	if p := s.current(); len(s.places) > 0 || p.latest == 0 {
		if whole.at = momentOf(e.text); whole.at != 0 && whole.at.since(p.latest) >= 0 {
			p.latest = whole.at
		}
	}
	if len(e.starts) > 1 && len(s.places) > 0 {
		s.matchPieces(whole, isOutput)
		return
	}
	s.recordAll(s.places, whole, isOutput)
}

// matchPieces is for lines that were taken for one entry. Unless a failure shows only in their sum, they may well be
// several, and none is to hide another.
func (s *scanner) matchPieces(whole quote, isOutput bool) {
	e := &s.entry
	own := make([][]int, len(e.starts))
	for i := range own {
		s.find(e.piece(i), &s.found)
		own[i] = s.matching(e.piece(i), &s.found, nil)
	}
	apart := slices.Concat(own...)
	joint := slices.DeleteFunc(slices.Clone(s.places), func(place int) bool { return slices.Contains(apart, place) })
	isFailure := func(place int) bool { return s.signatures[place].isFailure() }
	if slices.ContainsFunc(joint, isFailure) {
		s.recordAll(s.places, whole, isOutput)
		return
	}
	s.recordAll(joint, whole, false)
	for i := 0; i < len(own); {
		next, places := i+1, own[i]
		for ; next < len(own) && !slices.ContainsFunc(own[next], isFailure); next++ {
			places = append(places, own[next]...)
		}
		end := e.starts[next-1] + len(e.piece(next-1))
		s.recordAll(places, quote{text: e.text[e.starts[i]:end], line: e.line + i, at: whole.at}, isOutput)
		i = next
	}
}

func (s *scanner) recordAll(places []int, q quote, isOutput bool) {
	for _, place := range places {
		s.record(place, q)
	}
	if isOutput {
		s.output[0], s.output[1] = s.output[1], s.output[0]
		s.output[1].set(q)
	}
}

var instanceID = lazyregexp.New(`(?:^|[^a-z0-9])(i-[0-9a-f]{17})(?:$|[^a-z0-9])`)

// noteInstance keeps the instance that a text names.
func (t *timeline) noteInstance(text string) {
	if id := instanceID().FindStringSubmatch(text); id != nil && len(t.instances) < 3 && !slices.Contains(t.instances, id[1]) {
		t.instances = append(t.instances, id[1])
	}
}

func (s *scanner) record(place int, q quote) {
	p := s.current()
	if seen := p.sightings[place]; seen != nil {
		seen.count++
		if q.at.since(seen.last.at) >= -clockSlack {
			seen.last.set(q)
		} else if q.at.since(seen.first.at) < 0 {
			seen.first.set(q)
		}
		return
	}
	seen := &sighting{signature: s.signatures[place], part: p, count: 1}
	p.sightings[place] = seen
	s.timeline.kept++
	seen.first.set(q)
	seen.last.set(q)
	if seen.proves == identified {
		s.timeline.noteInstance(string(q.text))
	}
	for _, before := range s.output {
		if seen.context && before.line > 0 && q.line-before.line <= contextReach {
			seen.before = append(seen.before, before.evidence(s.file))
		}
	}
}

// contextReach is how many lines before a script's failure its last words may stand.
const contextReach = 12

// reach records progress that no log shows.
func (t *timeline) reach(m Milestone, proof Evidence) {
	p := &part{file: proof.File}
	q := quote{text: []byte(proof.Text), line: proof.Line}
	step := progress(max(0, slices.Index(milestones[:], m)))
	p.sightings = map[int]*sighting{0: {signature: &signature{proves: step}, part: p, first: q, last: q, count: 1}}
	t.parts = append(t.parts, p)
}
