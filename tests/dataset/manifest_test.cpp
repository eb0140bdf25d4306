#include "voxtrain/dataset/manifest.hpp"
#include "support/support.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain::testing {
namespace {

Dataset parsed(const std::string& bytes) {
  Dataset dataset;
  parse_manifest(as_utf8(bytes, "in/m.csv"), "in/m.csv", ManifestUse::packing, dataset);
  return dataset;
}

std::string contents(const Dataset& dataset) {
  std::string text = join(dataset.problems, "\n");
  for (const CaseFiles& files : dataset.cases)
    text += concat(files.name, '|', files.images.at(0).string(), '|', files.class_name, '|',
                   files.group, ' ');
  return text;
}

TEST(Manifest, ReadsAlikeHoweverItWasSaved) {
  const std::string clean = "case,image,class,group\n007,a/x y.nii,bénin,p1\n8,b.nii,\"a, b\",p2\n";
  std::string wide = "\xFF\xFE";
  for (const char letter : std::string(
           "case\timage\tclass\tgroup\r\n007\ta/x y.nii\tb\xE9nin\tp1\r\n8\tb.nii\ta, b\tp2"))
    wide += {letter, '\0'};
  for (const std::string& saved :
       {clean, "\xEF\xBB\xBF" + clean, wide, "Image\nMy \"study\", 2024\n\n" + clean,
        std::string("sep=;\r\n Case ;IMAGE;Class;Group;notes;\r\n;;;;\r\n8;.\\b.nii;a, "
                    "b;p2;\"two\r\nlines\";\r\n 007 ; a\\x y.nii ;b\xE9nin;p1\r\n\r\n"),
        std::string("\"group\",\"class\",\"image\",\"case\"\rp1, \"bénin\",a/x "
                    "y.nii,\"007\"\rp2,\"a, b\",b.nii,8,,")})
    EXPECT_EQ(contents(parsed(saved)), "007|in/a/x y.nii|bénin|p1 8|in/b.nii|a, b|p2 ") << saved;
}

TEST(Manifest, NamesCasesAfterTheirFilesOrTheirFolders) {
  EXPECT_EQ(parsed("image,mask\nx/a.b.NII.GZ,m\nseries/,m").cases.at(0).name, "a.b");
  EXPECT_EQ(parsed("image,mask\np1/ct.nii,m\np2/ct.nii,m").cases.at(1).name, "p2_ct");
  EXPECT_EQ(parsed("image_1,image_0,mask\nb,a,m").cases.at(0).images,
            (std::vector<Path>{"in/a", "in/b"}));
}

TEST(Manifest, ListsBadRowsAndRefusesABadShape) {
  const Dataset dataset = parsed(
      "case,image,class,fold\na,1,x,0\na,2,x,0\nb,,x,0\nc,3,NA,0\nd,4,x,first\n../"
      "e,5,x,0\nf,6,x,1.0");
  EXPECT_TRUE(mentions(
      join(dataset.problems, "\n"),
      {"2 cases of this name", "line 4: an image", "line 5: its class", "fold is first", "../e"}));
  EXPECT_EQ(dataset.cases.size(), 1U);
  for (const auto& [text, cause] :
       std::map<std::string, std::string>{{"file,mask\na,b", "named image"},
                                          {"image,label\na,b", "named mask"},
                                          {"image,mask,class\na,b,c", "either"},
                                          {"image_0,image_2,mask\na,b,c", "image_2"},
                                          {"image,mask,Mask\na,b,c", "two columns"},
                                          {"image,mask\n", "no rows"},
                                          {"image,mask\n\"a,b\nc,d", "line 2 opens a quote"},
                                          {"image,mask\na,b,c", "3 cells"},
                                          {std::string("PK\3\4\0\0", 6), "not text"}})
    EXPECT_TRUE(fails_with([saved = text] { parsed(saved); }, {"m.csv", cause}));
}

}  // namespace
}  // namespace voxtrain::testing
