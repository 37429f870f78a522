#!/bin/sh
# manual.sh AOTC: prints the manual page. Its commands and flags come from --help, so the two cannot differ.
set -eu
aotc=$1

# Help text as roff. A line that ends in a colon is a heading, and an indented one is a term, a gap and its meaning.
as_roff() {
    sed 's/\\/\\e/g; s/-/\\-/g' | awk -v heading="$1" '
        /^usage: / { if (NR > 1) print ".PP"; in_usage = 1 }
        in_usage && /^(usage: |       )/ { print ".nf\n" substr($0, 8) "\n.fi"; next }
        { in_usage = 0 }
        /^Exit status|^It also takes/ { next }
        /^[A-Z][^.]*:$/ { sub(/:$/, ""); print heading " " $0; next }
        /^  \\-/ {
            sub(/^ +/, ""); gap = index($0, "  ")
            if (!gap && NF > 2) gap = length($1 " " $2) + 1
            print ".TP\n.B \"" (gap ? substr($0, 1, gap - 1) : $0) "\""
            $0 = gap ? substr($0, gap) : ""
        }
        /^$/ { next }
        { if (!sub(/^ +/, "") && NR > 1) print ".PP"; print "\\&" $0 }'
}

cat <<END
.TH AOTC 1 "$(date -u -r "$aotc" +%Y-%m-%d)" "$("$aotc" --version)" "User Commands"
.SH NAME
aotc \\- compile a neural network to C
.SH DESCRIPTION
END
"$aotc" --help | as_roff .SS
echo ".SH COMMANDS"
echo "A command that takes a model also takes the flags above."
for command in $("$aotc" --help | sed -n 's/^  *aotc \([a-z][a-z]*\).*/\1/p'); do
    echo ".SS aotc $command"
    "$aotc" "$command" --help | as_roff .B
done
cat <<'END'
.SH EXIT STATUS
0 when done; 1 if the model or a rule is at fault, or a check failed; 2 for bad usage.
.SH EXAMPLES
.nf
aotc model.onnx \-o net.c && cc \-O2 \-c net.c
aotc detector.onnx \-o net.c \-\-shape x=1,3,32..640/32,32..640/32
.fi
.SH SEE ALSO
The full manual and the examples, in share/doc/aotc below the folder where aotc is installed.
END
