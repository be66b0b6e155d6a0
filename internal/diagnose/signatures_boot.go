package diagnose

// Phrases that many programs share.
const (
	timedOut = "i/o timeout|connection timed out|connect timeout|deadline exceeded|Client.Timeout exceeded|TLS handshake timeout|" +
		"no route to host|network is unreachable|request canceled while waiting for connection|ConnectTimeoutError|" +
		"dial tcp timeout|request timed out|operation timed out"
	unresolved = "no such host|server misbehaving|:53: read|:53: i/o timeout|:53: connect|Name or service not known|" +
		"Temporary failure in name resolution|Could not resolve host|dns error"
	proxyFault = "proxyconnect|Failed to connect to proxy URL|Proxy Authentication Required|Tunnel connection failed|" +
		"from proxy after CONNECT"
	denied = "UnauthorizedOperation|AccessDenied|is not authorized to perform|You are not authorized|StatusCode: 403|" +
		"status code: 403"
	noCredentials = "NoCredentialProviders|Unable to locate credentials|no EC2 IMDS role found|no EC2 instance role found|" +
		"no providers in chain provided credentials"
	// awsCall is what the bootstraps ask of AWS.
	awsCall = "DescribeInstances|DescribeCluster|describing instance|describing cluster|listing AWS instances|" +
		"error finding instance"
	nodeadmFatal = "main.go & Command failed & fatal"
)

// Commands that show more.
const (
	showNodeadm    = "ssh NODE sudo journalctl -b -u nodeadm-config -u nodeadm-run | nodeboot diagnose -"
	showJournal    = "ssh NODE sudo journalctl -b | nodeboot diagnose -"
	showScripts    = "ssh NODE sudo cat /var/log/cloud-init-output.log | nodeboot diagnose -"
	showCNI        = "kubectl -n kube-system describe pods -l k8s-app=aws-node | nodeboot diagnose -"
	showActivities = "aws autoscaling describe-scaling-activities --auto-scaling-group-name GROUP | nodeboot diagnose -"
)

var (
	waysOut    = []Cause{NoRoute, VPCEndpoint, SecurityGroup, NetworkACL, Proxy}
	noUserData = []Cause{BootstrapNotRun, NodeConfigInvalid, UserDataWrongOS}
)

// launchSignatures are what EKS, Auto Scaling and Karpenter say.
var launchSignatures = []signature{
	{
		match: "InvalidKMSKey|KMS key provided is in an incorrect state|inaccessible KMS key|inaccessible AWS KMS key|" +
			"Client.InvalidKMS",
		cause: KMSKey, until: booted,
		source: srcGuide,
	},
	{
		match: "InsufficientInstanceCapacity|VcpuLimitExceeded|InstanceLimitExceeded|MaxSpotInstanceCountExceeded|" +
			"UnfulfillableCapacity|reached your quota|more vCPU capacity than|We currently do not have sufficient|" +
			"no Spot capacity available|InsufficientFreeAddresses|not enough free addresses in subnet|InsufficientCapacityError|" +
			"is not supported in your requested Availability Zone",
		cause: Capacity, until: booted, anywhere: true,
		source: srcGuide,
	},
	{
		match: "The requested configuration is currently not supported",
		cause: Capacity, candidates: []Cause{Capacity, WrongAMI}, until: booted, anywhere: true,
		message: "EC2 does not offer this instance type in this zone, or not with this AMI or these options",
		fix:     "choose an instance type that the subnets' zones offer, and that fits the AMI", source: srcModule + "#1843",
	},
	{
		match: "does not match the architecture & of the specified AMI",
		cause: WrongAMI, until: booted,
		message: "the AMI is for another architecture than the instance type", source: "EC2's RunInstances",
	},
	{
		match: "does not automatically assign public IP addresses",
		cause: NoRoute, until: booted,
		message: "the subnet is public but gives its instances no public address, so they have no way out", source: srcGuide,
	},
	{
		match: "User data was not a TOML format",
		cause: SettingsRejected, candidates: []Cause{SettingsRejected, UserDataWrongOS}, until: booted,
		message: "EKS cannot read the user data as Bottlerocket's TOML",
		fix:     "write the user data as TOML settings, with no script or MIME; nodeboot check FILE shows the line",
		source:  srcModule + "#3205",
	},
	{
		match: "User data was not in the MIME multipart format",
		cause: UserDataWrongOS, until: booted,
		message: "EKS merges only MIME user data into that of this AMI type",
		fix:     "wrap the user data in a MIME multipart document", source: srcGuide,
	},
	{
		match:  "Client.InternalError: Client error on launch",
		weight: hint, candidates: []Cause{KMSKey}, until: booted,
		message: "EC2 ended the instance at launch, and does not say why", next: showActivities, source: srcGuide,
	},
	{
		match:  "AsgInstanceLaunchFailures|DUMMY_",
		weight: hint, candidates: []Cause{Capacity, KMSKey}, until: booted,
		message: "no instance was launched, and these lines do not say why", next: showActivities, source: srcGuide,
	},
}

// userDataSignatures are failures of the user data as a whole, of its scripts, and of the machine under them.
var userDataSignatures = []signature{
	{
		match: "no space left on device", not: "inotify|/sys/fs/cgroup|watch|keyring|/dev/shm",
		cause: DiskFull, until: ready, anywhere: true,
		source: "strerror(ENOSPC)",
	},
	{
		match: "bootstrap.sh has been removed",
		cause: UserDataWrongOS, until: configured, anywhere: true,
		message: "the user data calls AL2's bootstrap.sh, but the AMI is AL2023",
		fix:     "give the node a NodeConfig; nodeboot migrate PATH --os al2 --to al2023 converts the script",
		source:  srcAMI + "templates/al2023/runtime/rootfs/etc/eks/bootstrap.sh",
	},
	{
		match: "/etc/eks/bootstrap.sh: No such file|/etc/eks/bootstrap.sh: not found|/etc/eks/bootstrap.sh: command not found",
		cause: UserDataWrongOS, candidates: []Cause{UserDataWrongOS, WrongAMI}, needs: onAL2023, until: configured,
		anywhere: true,
		message:  "the user data calls AL2's bootstrap.sh, but the AMI is AL2023", source: srcAMI + "#1885",
	},
	{
		match: "/etc/eks/bootstrap.sh: No such file|/etc/eks/bootstrap.sh: not found|/etc/eks/bootstrap.sh: command not found",
		cause: WrongAMI, candidates: []Cause{WrongAMI, UserDataWrongOS}, unless: onAL2023, until: configured, anywhere: true,
		message: "the AMI has no bootstrap.sh, so it is not the EKS image that the user data is for", source: srcGuide,
	},
	{
		match: "Unhandled unknown content-type (application/node.eks.aws)|nodeadm: command not found|nodeadm: No such file",
		cause: UserDataWrongOS, needs: onAL2, unless: onAL2023 | bootstrapStarted, until: bootstrapped, anywhere: true,
		message: "the user data is for AL2023's nodeadm, but the AMI is AL2", source: srcKarpenter + "#7660",
	},
	{
		match: "nodeadm: command not found|nodeadm: No such file",
		cause: WrongAMI, candidates: []Cause{WrongAMI, UserDataWrongOS}, unless: onAL2, until: configured,
		message: "the AMI has no nodeadm", source: srcGuide,
	},
	{
		match: "Unhandled non-multipart & [settings|<powershell>",
		cause: UserDataWrongOS, until: configured, anywhere: true,
		message: "the user data is for Bottlerocket or Windows, but the AMI runs cloud-init",
		source:  srcCloudInit + "handlers",
	},
	{
		match: "Unhandled non-multipart & apiVersion",
		cause: UserDataWrongOS, needs: onAL2, unless: onAL2023, until: bootstrapped,
		message: "the user data is a NodeConfig, but the AMI is AL2", source: srcCloudInit + "handlers",
	},
	{
		match: "Unhandled non-multipart",
		cause: BootstrapNotRun, needs: onAL2, unless: onAL2023 | bootstrapStarted, until: bootstrapped, anywhere: true,
		message: "cloud-init does not know the user data's format, and runs none of it",
		fix:     "start the user data with #! or MIME headers, and encode it only once", source: srcCloudInit + "handlers",
	},
	{
		match: "TOML & line 1, column 13|at line 1 column 13", not: "containerd|column 130|column 131",
		cause: UserDataWrongOS, until: bootstrapped,
		message: "the user data is MIME, but the AMI is Bottlerocket, which reads only TOML",
		source:  srcKit + "early-boot-config",
	},
	// The parser quotes the line that it stops at.
	{
		match: "early-boot-config[ & set -o |set -e|set -x|/etc/eks/bootstrap.sh|apiVersion: node.eks.aws|<powershell>",
		not:   "PATCHing",
		cause: UserDataWrongOS, until: bootstrapped,
		message: "the user data is a script or a NodeConfig, but the AMI is Bottlerocket, which reads only TOML",
		source:  srcKit + "early-boot-config",
	},
	{
		match: "Error parsing TOML|TOML parse error|Unable to serialize settings from|did not contain settings section",
		not:   "containerd:",
		cause: SettingsRejected, candidates: []Cause{SettingsRejected, UserDataWrongOS}, until: bootstrapped,
		message: "Bottlerocket cannot read the user data as TOML settings", source: srcKit + "early-boot-config",
	},
	{
		match: "PATCHing /settings",
		cause: SettingsRejected, until: bootstrapped,
		source: srcKit + "early-boot-config/early-boot-config/src/main.rs",
	},
	{
		match: "failed to render & kubernetes.api-server|kubernetes.cluster-|kubelet-kubeconfig|" +
			"kubernetes-ca",
		cause: BootstrapNotRun, until: bootstrapped,
		message: "Bottlerocket's settings name no cluster", source: srcKit + "api/thar-be-settings",
	},
	{
		match: "early-boot-config.ran|userdata configuration system was skipped",
		cause: BootstrapNotRun, weight: lastResort, needs: unitFailed, until: bootstrapped, anywhere: true,
		message: "Bottlerocket did not read the user data, since its data volume says that it has done so before",
		fix:     "take the volume's snapshot without /var/lib/bottlerocket", source: "bottlerocket-os/bottlerocket #4586",
	},
	{
		match:  "early-boot-config.ran|userdata configuration system was skipped",
		weight: hint, candidates: []Cause{BootstrapNotRun}, until: bootstrapped, anywhere: true, isRoutine: true,
		message: "Bottlerocket did not read the user data, which is right after a reboot, but not on an instance's first boot",
		source:  "bottlerocket-os/bottlerocket #4586",
	},
	{
		match: "Failed to start bootstrap container|Failed to start Bootstrap Commands|Bootstrap command & failed",
		cause: ScriptFailed, weight: lastResort, needs: unitFailed, until: bootstrapped, context: true,
		message: "a bootstrap container or command of Bottlerocket failed",
		source:  srcUnits + "bootstrap-containers@.service, " + srcKit + "bootstrap-commands",
	},
	{
		match: "<powershell> tag was not provided",
		cause: BootstrapNotRun, needs: noScriptTag, until: bootstrapped,
		message: "the user data has neither a <powershell> nor a <script> tag, so Windows runs none of it",
		fix:     "put the call of Start-EKSBootstrap.ps1 between <powershell> tags", source: srcModule + "#717",
	},
	{
		match: "Start-EKSBootstrap & is not recognized as",
		cause: WrongAMI, until: bootstrapped,
		message: "the AMI has no Start-EKSBootstrap.ps1 where the user data calls it",
		source:  "PowerShell's CommandNotFoundException",
	},
	{
		match: "Start-EKSBootstrap & parameter cannot be found|Missing an argument|Cannot validate argument|Cannot bind",
		cause: ScriptFailed, until: bootstrapped,
		message: "Start-EKSBootstrap.ps1 refuses its arguments", source: "PowerShell's ParameterBindingException",
	},
	{
		match: "Failed at step EXEC|Failed to locate executable|Failed to execute & Permission denied|" +
			"Operation not permitted & nodeadm|kubelet|containerd",
		cause: HostHardening, until: kubeletUp,
		message: "systemd may not execute one of the node's programs", source: srcSystemd + "exec-invoke.c",
	},
	{
		match: "/etc/eks/bootstrap.sh: Permission denied|/usr/bin/aws: Permission denied|/usr/bin/imds: Permission denied|" +
			"bad interpreter: Permission denied",
		cause: HostHardening, until: bootstrapped, anywhere: true,
		source: "bash's execute_cmd.c",
	},
	{
		match: "Exec format error & /usr/bin/nodeadm|/usr/bin/kubelet|/usr/bin/containerd",
		cause: WrongAMI, until: kubeletUp,
		message: "the AMI's programs are for another architecture", source: srcSystemd + "exec-invoke.c",
	},
	{
		match: "Unit kubelet.service not found|Unit kubelet.service could not be found",
		cause: WrongAMI, weight: lastResort, unless: onWindows, until: kubeletUp,
		message: "the AMI has no kubelet, so it is no EKS image", source: srcGuide,
	},
	{
		match: "Giving up on md from|Giving up on waiting for the metadata|IMDSs HTTP endpoint is probably disabled|" +
			"Timed out fetching IMDSv2|Failed to fetch IMDSv2|Timed out fetching data from IMDS|IMDS fetch failed after|" +
			"access disabled to EC2 IMDS",
		cause: IMDSUnavailable, until: bootstrapped,
		source: srcCloudInit + "sources/DataSourceEc2.py, " + srcKit + "imdsclient",
	},
	// A script's own call without a token is refused on a healthy node too.
	{
		match: "401 - Unauthorized|Failed to get metadata:|Failed to get token:|Failed to connect to 169.254.169.254",
		cause: IMDSUnavailable, until: configured, anywhere: true,
		source: srcAMI + "#594",
	},
	{
		match: "raid10 requires at least",
		cause: NodeConfigInvalid, until: bootstrapped,
		message: "the instance has too few disks for RAID10", fix: "choose RAID0, or an instance type with four disks or more",
		source: srcLocalDisks,
	},
	{
		match: "nodeboot: & the node stays out of the cluster",
		cause: ScriptFailed, until: kubeletUp, context: true,
		message: "a step of the user data failed, and keeps kubelet from starting",
		fix:     "correct what the lines name, then reboot or replace the node", source: srcShipped + "hooks.sh",
	},
	{
		match: "Assertion failed for nodeadm-run",
		cause: ScriptFailed, weight: lastResort, until: kubeletUp, context: true,
		message: "the set-up in the user data stopped before it let kubelet start",
		source:  srcSystemd + "job.c, for " + srcShipped + "gate.conf",
	},
	{
		match: "[eks-bootstrap] ERROR: & cluster name is not defined|--ip-family|Cluster ID is required|container runtime",
		cause: ScriptFailed, until: bootstrapped,
		message: "bootstrap.sh refuses its arguments", source: srcAL2 + "bootstrap.sh",
	},
	{
		match: scriptFails,
		cause: ScriptFailed, weight: lastResort, unless: onAL2023 | bootstrapGaveUp, until: bootstrapped, anywhere: true,
		context: true,
		source:  srcCloudInit + "config/cc_scripts_user.py",
	},
	// On AL2023 a script's failure stops nothing, unless the script was to run nodeadm.
	{
		match:  scriptFails,
		weight: hint, candidates: []Cause{ScriptFailed}, until: configured, anywhere: true, context: true,
		message: "a script of the user data failed, but these lines do not show that it kept the node out", next: showJournal,
		source: srcCloudInit + "config/cc_scripts_user.py",
	},
}

const scriptFails = "Failed running /var/lib/cloud/instance/scripts/|Failed to run module scripts-user|" +
	"Failed to run module scripts_user|Exited with error on line|Boothooks script /var/lib/cloud"
