package org.pgtandem.internal.subscription.command;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.WriteProbe;

/** {@code drop} when one side is unreachable. */
class OneSidedDropTest {
    @ParameterizedTest
    @CsvSource({"true,false", "false,false", "true,true", "false,true"})
    void printsSqlThatCleansTheOtherSide(boolean sourceIsGone, boolean afterCutover) {
        try (Pair pair = new Pair()) {
            pair.replicate(WriteProbe.SCHEMA + "CREATE TABLE keyless (id int)");
            if (afterCutover) {
                pair.cutover(CutoverOptions.defaults().withReverse(true));
            }
            Db gone = sourceIsGone ? pair.source : pair.target;
            String script = dropWithout(pair, gone);
            gone.sql(script);
            gone.sql(script);
            WriteProbe.assertClean(pair.source);
            WriteProbe.assertClean(pair.target);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aSecondDropCleansTheOtherSideToo(boolean sourceIsGone) {
        try (Pair pair = new Pair()) {
            pair.replicate(WriteProbe.SCHEMA + "CREATE TABLE keyless (id int)");
            dropWithout(pair, sourceIsGone ? pair.source : pair.target);
            pair.subscription().drop();
            WriteProbe.assertClean(pair.source);
            WriteProbe.assertClean(pair.target);
        }
    }

    private static String dropWithout(Pair pair, Db gone) {
        pair.stop();
        Db admin = new Db(gone.server(), "postgres", "postgres");
        admin.sql("ALTER DATABASE " + gone.name() + " ALLOW_CONNECTIONS false");
        PgtandemException failure = catchThrowableOfType(
                PgtandemException.class, () -> pair.subscription().dropAndUnfence());
        admin.sql("ALTER DATABASE " + gone.name() + " ALLOW_CONNECTIONS true");
        assertThat(failure).hasMessageContaining("could not connect");
        String hint = failure.problem().hint().orElseThrow();
        return hint.substring(hint.indexOf('\n'));
    }
}
