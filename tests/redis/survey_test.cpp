// What each kind of server's answers say of its layout, without any server.
#include "redis/transport/survey.hpp"

#include <gtest/gtest.h>

#include <dripgate/error.hpp>

namespace dripgate::redis::detail {
namespace {

outcome reply(std::string_view wire) {
  const std::unique_ptr<redisReader, void (*)(redisReader*)> reader{redisReaderCreate(),
                                                                    redisReaderFree};
  redisReaderFeed(reader.get(), wire.data(), wire.size());
  void* parsed = nullptr;
  redisReaderGetReply(reader.get(), &parsed);
  return {.reply = {static_cast<redisReply*>(parsed), freeReplyObject}};
}

outcome hello(const std::string& mode) {
  return reply("*4\r\n+server\r\n+redis\r\n+mode\r\n+" + mode + "\r\n");
}

outcome hang_up() { return {.error = errc::store_unreachable, .was_hung_up_on = true}; }
outcome forbidden() { return reply("-NOPERM this user has no permissions\r\n"); }

survey after(const std::vector<outcome>& answers) {
  survey findings;
  for (const outcome& each : answers) EXPECT_EQ(findings.hear(each), &each != &answers.back());
  return findings;
}

TEST(survey, only_a_server_that_says_so_is_taken_to_be_alone) {
  const outcome alone = reply("-ERR This instance has cluster support disabled\r\n");
  EXPECT_EQ(after({alone}).result(), layout::one_server);
  EXPECT_EQ(after({hang_up(), alone}).result(), layout::one_server);
  EXPECT_EQ(after({forbidden(), hello("standalone")}).result(), layout::one_server);
  for (const char* refusal :
       {"-ERR not allowed\r\n", "-ERR unknown command 'CLUSTER'\r\n", "-unsupported command\r\n"}) {
    EXPECT_EQ(after({reply(refusal)}).result(), layout::hidden_shards) << refusal;
    EXPECT_EQ(after({forbidden(), reply(refusal)}).result(), layout::hidden_shards) << refusal;
  }
  EXPECT_EQ(after({hang_up(), hang_up()}).result(), layout::hidden_shards);
}

TEST(survey, a_cluster_needs_slots_and_the_right_to_list_them) {
  EXPECT_EQ(after({reply("*1\r\n*0\r\n")}).result(), layout::cluster);
  EXPECT_EQ(after({reply("*0\r\n")}).fault().error, errc::store_unreachable);
  const survey blind = after({forbidden(), hello("cluster")});
  EXPECT_EQ(blind.result(), layout::unknown);
  EXPECT_EQ(blind.fault().error, errc::store_login_rejected);
}

TEST(survey, a_fault_at_any_step_decides_nothing) {
  const outcome silence{.error = errc::store_timed_out};
  for (const survey& findings :
       {after({silence}), after({hang_up(), silence}), after({forbidden(), silence}),
        after({forbidden(), hang_up()}), after({reply("-LOADING the dataset\r\n")})}) {
    EXPECT_EQ(findings.result(), layout::unknown);
    EXPECT_TRUE(findings.fault().error);
  }
}

}  // namespace
}  // namespace dripgate::redis::detail
