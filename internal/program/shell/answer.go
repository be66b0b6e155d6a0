package shell

// Answer is yes, no, or not known before boot.
type Answer uint8

// The answers.
const (
	Maybe Answer = iota
	Yes
	No
)

func answer(yes bool) Answer {
	if yes {
		return Yes
	}
	return No
}

func (a Answer) not() Answer { return [...]Answer{Maybe: Maybe, Yes: No, No: Yes}[a] }

func (a Answer) or(b Answer) Answer {
	if a == No || b == Yes {
		return b
	}
	return a
}

func (a Answer) and(b Answer) Answer { return a.not().or(b.not()).not() }

func (a Answer) status() Status { return [...]Status{Maybe: Unknown, Yes: Success, No: Failure}[a] }

// sure is the status of a command that needs something of which the answer is that.
func sure(a Answer) Status { return [...]Status{Maybe: Assumed, Yes: Success, No: Failure}[a] }
