package org.pgtandem.internal.target.schema;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

/** An object's author chooses its text, and must not be able to hide a cast in it or have another's table lent. */
class StepScriptTest {
    private static List<String> subjectsOf(String script) {
        return StepScript.of(script).subjects().stream()
                .map(StepScript.Name::name)
                .toList();
    }

    @Test
    void onlyWhatTheStatementAltersIsASubject() {
        assertThat(subjectsOf("ALTER TABLE ONLY s.parent ATTACH PARTITION s.\"a.\"\"b\" FOR VALUES IN ('ON s.other');"))
                .containsExactly("parent", "a.\"b");
        assertThat(subjectsOf("CREATE TABLE s.t (\n    n s.other\n)\nINHERITS (s.one, s.two);"))
                .containsExactly("t", "one", "two");
        assertThat(subjectsOf("CREATE STATISTICS s.x ON s.other(a), b FROM s.t;"))
                .containsExactly("t");
        assertThat(subjectsOf(
                        "ALTER TABLE ONLY s.t ADD CONSTRAINT \"ON s.other\" FOREIGN KEY (a) REFERENCES s.other(a);"))
                .containsExactly("t");
        assertThat(subjectsOf("CREATE VIEW s.v AS SELECT 1 FROM s.other;")).containsExactly("v");
        assertThat(subjectsOf("CREATE FUNCTION s.f() RETURNS void BEGIN ATOMIC DELETE FROM s.other; END;"))
                .isEmpty();
    }

    @Test
    void textInQuotesIsNeitherAnOwnerNorACast() {
        String mark = StepScript.markOwner("some\none");
        String definition = "CREATE FUNCTION s.f(text DEFAULT '" + mark
                + "', s.d[] DEFAULT '{1}'::s.d[]) AS $_$ ' $$ ::s.other " + mark + " $_$;";
        StepScript script = StepScript.of(definition + mark + "ALTER ...");
        assertThat(script.definition()).isEqualTo(definition);
        assertThat(script.owner()).contains("some\none");
        assertThat(script.names())
                .filteredOn(StepScript.Name::cast)
                .containsExactly(new StepScript.Name("s", "d", true, false));
        assertThat(StepScript.of(definition).owner()).isEmpty();
    }
}
