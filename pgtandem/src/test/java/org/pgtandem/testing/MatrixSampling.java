package org.pgtandem.testing;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * How much of a large matrix is run: a third, which keeps the build short, or all with {@code -Dthorough}. Each commit
 * takes the third after its parent's, and {@code -Dthird=0}, 1 or 2 chooses one.
 */
public final class MatrixSampling {
    /** The tag of a test that runs only with {@code -Dthorough}. */
    public static final String THOROUGH = "thorough";

    private static final String PROPERTY = "third";
    private static final int THIRD = isThorough() ? 0 : chooseThird();

    private MatrixSampling() {}

    public static boolean isThorough() {
        return Boolean.getBoolean(THOROUGH);
    }

    /** Returns this build's third of the values. Matrices over the same values get different thirds by passing offsets 0 to 2. */
    public static <T> Stream<T> everyThird(int offset, Stream<T> values) {
        List<T> all = values.toList();
        return IntStream.range(0, all.size())
                .filter(index -> isThorough() || index % 3 == (THIRD + offset) % 3)
                .mapToObj(all::get);
    }

    private static int chooseThird() {
        String chosen = System.getProperty(PROPERTY);
        if (chosen != null && !chosen.matches("[012]")) {
            throw new IllegalArgumentException("-D" + PROPERTY + " must be 0, 1 or 2, not " + chosen);
        }
        int third = chosen == null ? countCommits() % 3 : Integer.parseInt(chosen);
        // Surefire sends System.err to a file, and this line belongs in the build's log.
        new PrintStream(new FileOutputStream(FileDescriptor.err), true, UTF_8)
                .println("Running a third of the large matrices. To repeat it, add -D" + PROPERTY + "=" + third);
        return third;
    }

    /** Zero without git or a repository. */
    private static int countCommits() {
        try {
            Process git = new ProcessBuilder("git", "rev-list", "--count", "HEAD")
                    .redirectError(ProcessBuilder.Redirect.DISCARD)
                    .start();
            String count = new String(git.getInputStream().readAllBytes(), UTF_8).strip();
            return count.isEmpty() ? 0 : Integer.parseInt(count);
        } catch (IOException noGit) {
            return 0;
        }
    }
}
