package migrate

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/linux"
	"github.com/nodeboot/nodeboot/internal/node"
	"github.com/nodeboot/nodeboot/internal/text"
)

// What lets a request of curl's for instance metadata through on AL2023, which requires IMDSv2.
const (
	getToken = `IMDS_TOKEN=$(curl -fsS -X PUT -H "X-aws-ec2-metadata-token-ttl-seconds: 21600" http://` + linux.MetadataIP +
		"/latest/api/token)\n"
	sendToken = ` -H "X-aws-ec2-metadata-token: $IMDS_TOKEN"`
)

// addTokens has each request for instance metadata in the statements that stay send a token.
func (sp separator) addTokens() {
	var requests []text.Origin
	for _, s := range sp.statements {
		for _, c := range s.Commands {
			line := c.Line().String()
			if s.Does(node.AsksWithoutToken) && c.Name == "curl" && strings.Contains(line, linux.MetadataIP) &&
				!strings.Contains(strings.ToLower(line), "x-aws-ec2-metadata-token") && !slices.Contains(requests, c.At) {
				requests = append(requests, c.At)
			}
		}
	}
	hasToken := map[*node.Script]bool{}
	for _, s := range sp.statements {
		before := s.shell.Len()
		for _, request := range requests {
			if at := s.shell.Find(request); s.carried && s.Script != nil && callsCurl(s.shell.String(), at) {
				s.shell = text.Concat(s.shell.Slice(0, at+len("curl")), text.Plain(sendToken), s.shell.From(at+len("curl")))
			}
		}
		if s.shell.Len() == before {
			continue
		}
		s.note("it sends a token, since AL2023 answers metadata requests only with one (IMDSv2)")
		if !hasToken[s.Script] {
			s.shell, hasToken[s.Script] = text.Concat(text.Plain(getToken), s.shell), true
		}
	}
}

// callsCurl reports a call at an offset that is the script's own. In a string for another shell, the header's quotes
// would end that string.
func callsCurl(source string, at int) bool {
	return at >= 0 && strings.HasPrefix(source[at:], "curl ") && callAt(source, at) != nil
}
