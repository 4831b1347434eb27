package org.pgtandem.internal.pg.tls;

import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The label and the text between one BEGIN line of a PEM file and its END line. */
record PemBlock(String label, String body) {
    private static final Pattern BLOCK =
            Pattern.compile("-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END \\1-----", Pattern.DOTALL);

    static List<PemBlock> allIn(String text) {
        return BLOCK.matcher(text)
                .results()
                .map(match -> new PemBlock(match.group(1), match.group(2)))
                .toList();
    }

    Optional<String> header(String name) {
        return body.lines()
                .filter(line -> line.startsWith(name + ":"))
                .map(line -> line.substring(name.length() + 1).strip())
                .findFirst();
    }

    /** Decodes the body. Throws {@link IllegalArgumentException} if it is not Base64. */
    byte[] bytes() {
        return Base64.getMimeDecoder()
                .decode(body.lines().filter(line -> !line.contains(":")).collect(Collectors.joining()));
    }

    @Override
    public String toString() {
        return label;
    }
}
