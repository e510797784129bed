package io.ringshift.ring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Sets;
import java.util.Collections;
import java.util.Set;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SlotSetTest {
    @Provide
    Arbitrary<Set<Integer>> slots() {
        return Arbitraries.oneOf(
                        Arbitraries.integers().between(0, 70),
                        Arbitraries.integers().between(16_370, 16_383))
                .set()
                .ofMaxSize(60);
    }

    private static SlotSet of(Set<Integer> slots) {
        return SlotSet.of(slots.stream().mapToInt(slot -> slot).toArray());
    }

    @Property(tries = 200, seed = "1")
    void behavesAsASetOfNumbers(@ForAll("slots") Set<Integer> a, @ForAll("slots") Set<Integer> b) {
        SlotSet set = of(a);

        assertThat(set.plus(of(b))).isEqualTo(of(Sets.union(a, b)));
        assertThat(set.minus(of(b))).isEqualTo(of(Sets.difference(a, b)));
        assertThat(set.intersect(of(b))).isEqualTo(of(Sets.intersection(a, b)));
        assertThat(set.intersects(of(b))).isEqualTo(!Collections.disjoint(a, b));
        assertThat(set.takeLowest(5).stream().boxed().toList())
                .isEqualTo(a.stream().sorted().limit(5).toList());
        assertThat(set.stream().boxed().toList()).isEqualTo(a.stream().sorted().toList());
        assertThat(SlotSet.parse(set.toString())).isEqualTo(set).hasSameHashCodeAs(set);
    }

    @Test
    void isWrittenAsRanges() {
        assertThat(SlotSet.of(4096, 0, 1, 2)).hasToString("0-2,4096");
        assertThat(SlotSet.ALL).hasToString("0-16383");
        assertThat(SlotSet.NONE).hasToString("");
    }

    @ParameterizedTest
    @ValueSource(strings = {"16384", "-1", "5-4", "1-", "1-2-3", "a", "99999999999"})
    void rejectsMalformedRanges(String text) {
        assertThatThrownBy(() -> SlotSet.parse(text)).isInstanceOf(IllegalArgumentException.class);
    }
}
