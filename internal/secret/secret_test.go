package secret_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/nodeboot/nodeboot/internal/secret"
	"github.com/nodeboot/nodeboot/internal/text"
)

// A cluster's CA is skipped, and usually has no padding to end it.
func TestTheLineAfterACertificateIsSearched(t *testing.T) {
	ca := base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----" + strings.Repeat("abc", 40)))
	found := secret.In(text.Plain("CA=" + ca + "\nPASSWORD=Tr0ub4dor\n"))
	if len(found) != 1 || found[0].Text.String() != "Tr0ub4dor" {
		t.Errorf("found %v", found)
	}
}

func TestWhatIsReported(t *testing.T) {
	// The samples are put together here, so that scanners do not take this file for a leak.
	random := "q7Rk2" + "Zp9vX4mT1bN8wLc3"
	for line, want := range map[string]string{
		"export AWS_ACCESS_KEY_ID=AKIA" + "Q3EGRIJ5T2ZMB7WK":                     "AKIA" + "Q3EGRIJ5T2ZMB7WK",
		"aws configure set aws_secret_access_key " + random:                      random,
		"git clone https://ghp_" + random + "@github.com/a/b":                    "ghp_" + random,
		"HTTPS_PROXY=http://svc:hunter22@proxy.example:3128":                     "hunter22",
		"echo 'ops:Tr0ub4dor' | chpasswd":                                        "Tr0ub4dor",
		`DD_API_KEY="` + random + `" bash install.sh`:                            random,
		"agent register --activation-key " + random:                              random,
		`password = "` + random + `"`:                                            random,
		"-----BEGIN RSA " + "PRIVATE KEY-----\n" + random + "\n" + random + "Zz": random,
		"$p = ConvertTo-SecureString 'Tr0ub4dor' -AsPlainText":                   "Tr0ub4dor",
		`ConvertTo-SecureString -AsPlainText "Tr0ub4dor" -Force`:                 "Tr0ub4dor",
		"net user ops Tr0ub4dor /add":                                            "Tr0ub4dor",
		"docker login -u ci -p " + random + " r.example":                         random,

		`ConvertTo-SecureString "$fetched" -AsPlainText`:                             "",
		"net user ops $password /add; net user guest /active:no":                     "",
		"TOKEN=$(curl -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 21600' $URL)": "",
		"SECRET=prod/agent-token-2":                                                  "",
		"aws secretsmanager get-secret-value --secret-id a1b2c3d4e5":                 "",
		"REGISTRY_SECRET=k8s-ecr-v2; DD_SECRET=prod/datadog-a1B2c3":                  "",
		"aws ec2 create-volume --client-token " + random:                             "",
		"echo 'ops:!locked' | chpasswd -e":                                           "",
		"CLIENT_SECRET=live-" + random:                                               "live-" + random,
		"PASSWORD_FILE=/run/secrets/db1a2b3c":                                        "",
		"proxy=http://svc:${PASSWORD}@proxy.example":                                 "",
		"AWS_ACCESS_KEY_ID=AKIAIOSFODNN7EXAMPLE":                                     "",
		"grep -q 'BEGIN RSA " + "PRIVATE KEY-----' key.pem":                          "",
		"image: registry.example:5000/app@sha256:0a1b2c3d":                           "",
		"--authentication-token-webhook=true":                                        "",

		"echo 'ops ALL=(ALL) NOPASSWD:SETENV: ALL' > /etc/sudoers.d/ops":   "",
		`read -r -p "Enter password: " reply; echo "token: received"`:      "",
		"docker run -u 1000:1000 -v /etc/passwd:/etc/passwd:ro app":        "",
		"adduser --disabled-password operator; lock_passwd: false":         "",
		"aws ecr get-login-password | docker login --password-stdin r":     "",
		"token = response.text\npassword = db_password":                    "",
		"$password = Get-SSMParameterValue -Name agent":                    "",
		`curl -H "X-aws-ec2-metadata-token: $TOKEN" "$URL"`:                "",
		`curl -H "Authorization: Bearer ${TOKEN}" -u "$USER:$PASS" "$URL"`: "",
		`curl -H "Authorization: token $(cat /run/token)" "$URL"`:          "",
		`"authorization": {"mode": "Webhook"}`:                             "",
		"DB_PASSWORD=prod/db/password; API_TOKEN=agent-token":              "",
		"proxy_pass upstream-servers; passwd: files sss":                   "",
		"--node-labels=topology-key=zone-a1,secret=true":                   "",
		"sed -i 's/password=.*/password=$NEW/' /etc/agent.conf":            "",
		"docker pull r.test:5000/app:1.2.3@sha256:12345678":                "",
		"PASSWORD=<your password>; TOKEN=__TOKEN__; API_KEY=DATADOG_KEY":   "",
		"ssh-keygen -y -f key; mysql -P 3306 -p database":                  "",
		"curl 'https://b.s3.test/a?X-Amz-Signature=" + random + "&b=c'":    random,
		"proxy: {uri: svc:hunter22@proxy.test:3128}":                       "hunter22",
		"url: http://svc:p@ss/w0rd@proxy.test":                             "p@ss/w0rd",
		"DB_PASS='Pa$$w0rd'":                                               "Pa$$w0rd",

		"TOKEN_PROD=" + random:                                  random,
		`: "${API_TOKEN:=` + random + `}"`:                      random,
		"<password>" + random + "</password>":                   random,
		"machine a.test\n  password " + random:                  random,
		"password: >-\n  " + random:                             random,
		"- name: API_TOKEN\n  value: " + random:                 random,
		`SetEnvironmentVariable("API_TOKEN", "` + random + `")`: random,
		"REGISTRY_CREDS=ops:" + random:                          random,
		"requirepass " + random:                                 random,
		"vault login " + random:                                 random,
		"mount -o username=ops,password=hunter22,vers=3":        "hunter22",
		"chpasswd:\n  list: |\n    root:hunter22\nruncmd: []":   "hunter22",
		"echo hunter22 | realm join -U admin corp.test":         "hunter22",
		"cryptsetup luksOpen /dev/xvdb data <<< hunter22":       "hunter22",
		"htpasswd -bc /etc/users ops hunter22":                  "hunter22",
		"echo db.test:5432:app:ops:hunter22 > .pgpass":          "hunter22",
		`net use Z: \\a.test\share hunter22 /user:ops`:          "hunter22",
		"cmdkey /add:a.test /user:ops /pass:hunter22":           "hunter22",
		`New-Object Net.NetworkCredential("ops", "hunter22")`:   "hunter22",

		"SECRET_KEY=dockerhub_user; SSM_PASSWORD=AppDbPassword":       "",
		"teleport node configure --token=eks-nodes --join-method=iam": "",
		"ansible-playbook --private-key deploy.pem":                   "",
		"PRIVATE_KEY=id_ed25519; TOKEN=not-found; PASSWORD=unknown":   "",
		"jq '{password: .password}'":                                  "",
		"openssl enc -pass env:PHRASE; agent --token @/run/token":     "",
		"RESET_PASSWORD=always; FIRST_PASS=completed":                 "",
		"unset AWS_SESSION_TOKEN KUBECONFIG":                          "",
		`echo "a --password must also be given"`:                      "",
		`openssl pkcs12 -password "pass:"; privateKey=BEGIN-PRIVATE`:  "",
		"docker login -p 'Enter the token'":                           "",
		"gpg --passphrase= --output a.json":                           "",
		"ansible-playbook --ask-become-pass site.yml":                 "",
		"api_key: ENC[agent]\npasswd: systemd\npassword: #later":      "",
		`token: sys.env("TOKEN")`:                                     "",
		"credentials = Ec2InstanceMetadata":                           "",
		"kubectl taint node a secret-token=dedicated:NoSchedule":      "",
		`echo "vault login failed: the --password option is gone"`:    "",
		`net use Z: \\a.test\share /persistent:yes`:                   "",
		"SIGNATURE=" + random + "; TOKEN_ID=" + random:                "",
	} {
		var got []string
		for _, m := range secret.In(text.Plain(line)) {
			if m.What != "" {
				got = append(got, m.Text.String())
			}
		}
		if got = slices.Compact(got); want == "" && got != nil || want != "" && !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestWhatIsOnlyMasked(t *testing.T) {
	random := "q7Rk2" + "Zp9vX4mT1bN8wLc3"
	for before, masked := range map[string]bool{
		"agent link --key=": true, "DB_PW=": true, "DOCKER_PAT=": true, "X-JFrog-Art-Api: ": true, "agent -register -code ": true,
		"GPG_KEY=": false, "--kms-key-id ": false, "COMMIT=": false,
	} {
		found := secret.In(text.Plain(before + random))
		if masked != (len(found) > 0) || masked && (found[0].What != "" || found[0].Text.String() != random) {
			t.Errorf("%s: got %v, want masked %t and no report", before, found, masked)
		}
	}
}

func TestHide(t *testing.T) {
	var known secret.Set
	known.Add("node")
	known.Add(`horse&"battery"staple`)
	for in, want := range map[string]string{
		"node is no nodeadm":                   "**** is no nodeadm",
		`{"a":"horse\u0026\"battery\"staple"}`: `{"a":"****************************"}`,
		`horse&"batt is lost`:                  "*********** is lost",
		"horse and cart":                       "horse and cart",
		"db_password = hunter22 # hunter22":    "db_password = ******** # ********",
	} {
		result := struct {
			File  string
			Bytes []byte
			Free  map[string]any
		}{in, []byte(in), map[string]any{"list": []any{in}}}
		secret.Hide(&result, known)
		if got := result.Free["list"].([]any)[0]; got != want || result.File != in || string(result.Bytes) != in {
			t.Errorf("%s: got %q, want %q", in, result, want)
		}
	}
}
